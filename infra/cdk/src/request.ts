import { Duration } from "aws-cdk-lib";

/** A number of nodes, or a share of the group such as `"25%"`. */
export type Amount = number | `${number}%`;

/** The hours in which drains may start. */
export interface RollWindow {
  /** Such as `["Sat", "Sun"]`. Every day if left out. */
  readonly days?: readonly string[];
  /** Such as `"22:00"`. */
  readonly from: string;
  readonly to: string;
  /** Such as `"Europe/Berlin"`. */
  readonly timeZone: string;
}

/** The fields of a request, as noderoll's request reference describes them, but for `cluster`. */
export interface RollRequest {
  readonly groups?: readonly string[];
  readonly excludeGroups?: readonly string[];
  readonly excludeNodeLabels?: readonly string[];
  readonly excludeTags?: readonly string[];
  readonly maxNodeAge?: Duration;
  readonly instances?: readonly string[];
  readonly replaceAll?: boolean;
  readonly dryRun?: boolean;
  readonly maxSurge?: Amount;
  readonly maxUnavailable?: Amount;
  readonly maxTotalSurge?: number;
  readonly maxParallelGroups?: number;
  readonly spareNodes?: number;
  readonly canary?: number;
  readonly bakeTime?: Duration;
  readonly pollInterval?: Duration;
  readonly nodeReadyTimeout?: Duration;
  readonly drainTimeout?: Duration;
  readonly workloadTimeout?: Duration;
  readonly onBlocked?: "fail" | "skip" | "force";
  readonly deleteEmptyDirData?: boolean;
  readonly evictBarePods?: boolean;
  readonly deleteLocalVolumes?: boolean;
  readonly allowTaints?: readonly string[];
  readonly surgeWorkloads?: boolean;
  readonly alarms?: readonly string[];
  readonly window?: RollWindow;
  readonly pauseAutoscaler?: `${string}/${string}`;
}

const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
] as const;

/** In the largest unit that loses nothing: `30d`, `90m`, `45s`. */
export function formatDuration(duration: Duration): string {
  const seconds = duration.toSeconds();
  const [unit, size] = UNITS.find(([, each]) => seconds % each === 0) ?? ["s", 1];
  return `${String(seconds / size)}${unit}`;
}

/** The request as plain data, ready to be written as JSON. */
export function plainRequest(request: RollRequest): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(request).map(([field, value]: [string, unknown]) => [
      field,
      value instanceof Duration ? formatDuration(value) : value,
    ]),
  );
}
