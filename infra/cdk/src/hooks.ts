import type { aws_lambda as lambda } from "aws-cdk-lib";

/** A Lambda function that is asked before the roll goes on with a node. A stack runs no command. */
export interface RollHook {
  readonly at: "nodeUsable" | "beforeDrain" | "beforeTerminate";
  /** The roll may invoke a function given here. A name or an ARN must be in `hookFunctions`. */
  readonly function: lambda.IFunction | string;
}

function textOf(given: lambda.IFunction | string): string {
  return typeof given === "string" ? given : given.functionArn;
}

/** The hook as plain data, ready to be written as JSON. */
export function plainHook(hook: RollHook): Record<string, unknown> {
  // JavaScript has no types to refuse it, and the stack would only at its first roll.
  if ("command" in hook) {
    throw new Error("noderoll: a stack runs no command as a hook. Give the hook a function.");
  }
  return { ...hook, function: textOf(hook.function) };
}

/** The ARNs that a roll may invoke, each once: those listed, and those of the hooks' own functions. */
export function invocableArns(
  listed: readonly (lambda.IFunction | string)[],
  hooks: readonly RollHook[],
): string[] {
  const own = hooks.map((hook) => hook.function).filter((given) => typeof given !== "string");
  return [...new Set([...listed, ...own].map(textOf))];
}
