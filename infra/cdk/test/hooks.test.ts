import assert from "node:assert/strict";
import { test } from "node:test";
import { Stack, aws_lambda as lambda } from "aws-cdk-lib";
import { Match, Template } from "aws-cdk-lib/assertions";

import type { Noderoll, RollHook } from "../src";
import { FUNCTION, add, newStack, variables } from "./stacks";

const GATES = "arn:aws:lambda:eu-west-1:111122223333:function:gate-*";

interface Role {
  Properties: { Policies: { PolicyDocument: { Statement?: Record<string, unknown>[] } }[] };
}

interface Handler {
  Properties: { Environment: { Variables: Record<string, unknown> } };
}

function newFunction(stack: Stack, id: string): lambda.Function {
  const code = lambda.Code.fromInline("def ask(event, context): return {'answer': 'proceed'}");
  const runtime = lambda.Runtime.PYTHON_3_13;
  return new lambda.Function(stack, id, { code, runtime, handler: "index.ask" });
}

function synthesized(noderoll: Noderoll, name: string): unknown {
  const stack = Stack.of(noderoll);
  const { Resources } = Template.fromStack(stack).toJSON() as { Resources: Record<string, unknown> };
  return Resources[stack.getLogicalId(noderoll.template.getResource(name))];
}

function invocableBy(noderoll: Noderoll, role: string): unknown[] {
  return (synthesized(noderoll, role) as Role).Properties.Policies.flatMap(
    (policy) => policy.PolicyDocument.Statement ?? [],
  )
    .filter((statement) => statement.Action === "lambda:InvokeFunction")
    .flatMap((statement) => statement.Resource);
}

test("with no hook functions, a roll may invoke nothing", () => {
  for (const props of [{}, { hookFunctions: [] }]) {
    const stack = newStack();
    const noderoll = add(stack, props);

    assert.deepEqual(invocableBy(noderoll, "RollRole"), []);
    const none = variables({ HOOK_FUNCTIONS: Match.absent() });
    Template.fromStack(stack).allResourcesProperties(FUNCTION, none);
  }
});

test("only the roll's role may invoke the listed functions, and every function knows them", () => {
  const stack = newStack();
  const imported = "arn:aws:lambda:eu-west-1:111122223333:function:check:live";
  const check = lambda.Function.fromFunctionArn(stack, "Check", imported);
  const noderoll = add(stack, { hookFunctions: [GATES, check] });

  assert.deepEqual(invocableBy(noderoll, "RollRole"), [GATES, imported]);
  assert.deepEqual(invocableBy(noderoll, "DispatchRole"), []);
  assert.equal(invocableBy(noderoll, "StateMachineRole").length, 6);
  const known = variables({ HOOK_FUNCTIONS: { "Fn::Join": [",", [GATES, imported]] } });
  Template.fromStack(stack).allResourcesProperties(FUNCTION, known);
});

test("a function in a hook is allowed once, and a name in a hook allows nothing", () => {
  const stack = newStack();
  const warm = newFunction(stack, "Warm");
  const rebalanced = newFunction(stack, "Rebalanced").addAlias("live");
  const noderoll = add(stack, {
    hookFunctions: [warm],
    defaultRequest: {
      hooks: [{ at: "nodeUsable", function: warm }],
      overrides: [
        { groups: ["kafka-*"], hooks: [{ at: "beforeDrain", function: rebalanced }] },
        { groups: ["web-*"], hooks: [{ at: "beforeTerminate", function: "other" }] },
      ],
    },
  });

  const arns = stack.resolve([warm.functionArn, rebalanced.functionArn]) as unknown[];
  assert.deepEqual(invocableBy(noderoll, "RollRole"), arns);
  const { Variables } = (synthesized(noderoll, "SnapshotFunction") as Handler).Properties.Environment;
  assert.deepEqual(Variables.HOOK_FUNCTIONS, { "Fn::Join": [",", arns] });
  const parts = [
    '{"hooks":[{"at":"nodeUsable","function":"',
    arns[0],
    '"}],"overrides":[{"groups":["kafka-*"],"hooks":[{"at":"beforeDrain","function":"',
    arns[1],
    '"}]},{"groups":["web-*"],"hooks":[{"at":"beforeTerminate","function":"other"}]}]}',
  ];
  assert.deepEqual(Variables.DEFAULT_REQUEST, { "Fn::Join": ["", parts] });
});

test("a listed name that is no function's ARN is refused", () => {
  for (const given of ["gate", "arn:aws:sns:eu-west-1:111122223333:gate", `${GATES}?`]) {
    assert.throws(
      () => add(newStack(), { hookFunctions: [GATES, given] }),
      /HookFunctions must be ARNs of Lambda functions/,
    );
  }
});

test("a command as a hook is refused", () => {
  const hooks = [{ at: "beforeDrain", command: ["./check"] } as unknown as RollHook];
  for (const defaultRequest of [{ hooks }, { overrides: [{ groups: ["web-*"], hooks }] }]) {
    assert.throws(() => add(newStack(), { defaultRequest }), /a stack runs no command/);
  }
});
