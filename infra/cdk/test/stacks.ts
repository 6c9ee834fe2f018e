/** Stacks to try the construct in, removed when the tests end. */

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { after } from "node:test";
import { App, Stack, aws_eks as eks } from "aws-cdk-lib";
import { Match } from "aws-cdk-lib/assertions";

import { Noderoll, type NoderollProps } from "../src";
import { standInZip } from "./stand-in";

export const FUNCTION = "AWS::Lambda::Function";
const folder = mkdtempSync(path.join(tmpdir(), "noderoll-cdk-"));
const lambdaZip = standInZip(folder);
after(() => {
  rmSync(folder, { recursive: true });
});

export function newStack(): Stack {
  return new Stack(new App({ outdir: mkdtempSync(path.join(folder, "out-")) }), "Platform");
}

export function add(stack: Stack, props: Partial<NoderollProps> = {}, clusterName = "prod"): Noderoll {
  const cluster = eks.Cluster.fromClusterAttributes(stack, `${clusterName}-cluster`, {
    clusterName,
    clusterSecurityGroupId: "sg-0123456789abcdef0",
  });
  return new Noderoll(stack, clusterName, { cluster, lambdaZip, ...props });
}

export function variables(expected: Record<string, unknown>): object {
  return { Environment: { Variables: Match.objectLike(expected) } };
}
