import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import {
  Duration,
  Size,
  aws_ec2 as ec2,
  aws_eks as eks,
  aws_events as events,
  aws_iam as iam,
  aws_lambda as lambda,
  aws_logs as logs,
  aws_sns as sns,
} from "aws-cdk-lib";
import { Match, Template } from "aws-cdk-lib/assertions";

import { Noderoll, type NoderollProps } from "../src";
import { FUNCTION, add, newStack, variables } from "./stacks";

test("a cluster and a zip are enough, and the rest takes the template's defaults", () => {
  const stack = newStack();
  const noderoll = add(stack);

  const template = Template.fromStack(stack);
  template.resourceCountIs(FUNCTION, 7);
  template.allResourcesProperties(FUNCTION, {
    MemorySize: 1024,
    Architectures: ["x86_64"],
    VpcConfig: Match.absent(),
    ...variables({ CLUSTER_NAME: "prod", DEFAULT_REQUEST: "{}", HTTPS_PROXY: Match.absent() }),
  });
  template.hasResourceProperties(FUNCTION, {
    FunctionName: { "Fn::Sub": `${noderoll.name}-dispatch` },
    ...variables({ TEMPLATE_CHANGE_TRIGGER: "false", MAX_NODE_AGE: "" }),
  });
  template.resourceCountIs("AWS::EKS::AccessEntry", 2);
  template.resourceCountIs("AWS::SNS::Topic", 1);
  template.hasResourceProperties("AWS::Events::Rule", {
    ScheduleExpression: "cron(0 3 * * ? *)",
    State: "DISABLED",
  });
});

test("the user's stack gains no parameter, output, description or console form", () => {
  const stack = newStack();
  add(stack);

  const template = Template.fromStack(stack);
  assert.deepEqual(Object.keys(template.findParameters("*")), ["BootstrapVersion"]);
  const sections = Object.keys(template.toJSON()).sort();
  assert.deepEqual(sections, ["Parameters", "Resources", "Rules"]);
});

test("CDK's own types become the template's values", () => {
  const stack = newStack();
  add(stack, {
    defaultRequest: {
      maxSurge: "10%",
      drainTimeout: Duration.minutes(90),
      pollInterval: Duration.seconds(5),
    },
    createAccessEntry: false,
    rollOnTemplateChange: true,
    maxNodeAge: Duration.days(30),
    maxNodeAgeSchedule: events.Schedule.rate(Duration.hours(12)),
    architecture: lambda.Architecture.ARM_64,
    memorySize: Size.gibibytes(2),
    logRetention: logs.RetentionDays.ONE_WEEK,
    httpsProxy: "http://proxy.internal:3128",
    noProxy: [".internal", "10.0.0.0/8"],
  });

  const template = Template.fromStack(stack);
  template.hasResourceProperties(FUNCTION, {
    Architectures: ["arm64"],
    MemorySize: 2048,
    ...variables({
      DEFAULT_REQUEST: '{"maxSurge":"10%","drainTimeout":"90m","pollInterval":"5s"}',
      TEMPLATE_CHANGE_TRIGGER: "true",
      MAX_NODE_AGE: "30d",
      NO_PROXY: ".internal,10.0.0.0/8",
    }),
  });
  template.allResourcesProperties("AWS::Events::Rule", { State: "ENABLED" });
  template.hasResourceProperties("AWS::Events::Rule", { ScheduleExpression: "rate(12 hours)" });
  template.resourceCountIs("AWS::EKS::AccessEntry", 0);
  template.hasResourceProperties("AWS::Logs::LogGroup", { RetentionInDays: 7 });
});

test("resources of the same stack can be passed in", () => {
  const stack = newStack();
  const topic = new sns.Topic(stack, "Pager");
  const later = topic.topicName;
  const statements = [new iam.PolicyStatement({ actions: ["sns:Publish"], resources: ["*"] })];
  const boundary = new iam.ManagedPolicy(stack, "Boundary", { statements });
  add(stack, {
    cluster: eks.Cluster.fromClusterAttributes(stack, "Cluster", { clusterName: later }),
    topic,
    vpc: new ec2.Vpc(stack, "Vpc"),
    permissionsBoundary: boundary,
    defaultRequest: { groups: [later] },
    httpsProxy: `http://${later}`,
    loadBalancerArns: [later],
    imageParameterPath: `/${later}`,
  });

  const template = Template.fromStack(stack);
  assert.doesNotMatch(JSON.stringify(template.toJSON()), /Token\[|Fn::If/);
  template.resourceCountIs("AWS::SNS::Topic", 1);
  template.allResourcesProperties("AWS::IAM::Role", {
    PermissionsBoundary: stack.resolve(boundary.managedPolicyArn) as unknown,
  });
  const registering = { Action: Match.arrayWith(["elasticloadbalancing:RegisterTargets"]) };
  const statement = Match.objectLike({ ...registering, Resource: [stack.resolve(later)] });
  template.hasResourceProperties("AWS::IAM::Role", {
    Policies: Match.arrayWith([
      Match.objectLike({ PolicyDocument: { Statement: Match.arrayWith([statement]) } }),
    ]),
  });
  template.allResourcesProperties(
    FUNCTION,
    variables({
      CLUSTER_NAME: stack.resolve(later),
      TOPIC_ARN: stack.resolve(topic.topicArn),
    }),
  );
});

test("in a VPC, the functions run in its private subnets and are let into the cluster", () => {
  const stack = newStack();
  const vpc = new ec2.Vpc(stack, "Vpc");
  add(stack, { vpc });

  const template = Template.fromStack(stack);
  const [group] = Object.keys(template.findResources("AWS::EC2::SecurityGroup"));
  const groupId = { "Fn::GetAtt": [group, "GroupId"] };
  const subnetIds: unknown = stack.resolve(vpc.privateSubnets.map((subnet) => subnet.subnetId));
  template.allResourcesProperties(FUNCTION, {
    VpcConfig: { SubnetIds: subnetIds, SecurityGroupIds: [groupId] },
  });
  template.hasResourceProperties("AWS::EC2::SecurityGroupIngress", {
    GroupId: "sg-0123456789abcdef0",
    SourceSecurityGroupId: groupId,
    FromPort: 443,
    ToPort: 443,
  });
});

test("two constructs in one stack share no name", () => {
  const stack = newStack();
  add(stack, {}, "prod");
  add(stack, {}, "staging");

  const template = Template.fromStack(stack);
  for (const [type, property, count] of [
    [FUNCTION, "FunctionName", 14],
    ["AWS::StepFunctions::StateMachine", "StateMachineName", 2],
    ["AWS::Logs::LogGroup", "LogGroupName", 2],
  ] as const) {
    const resources = Object.values(template.findResources(type));
    const names = resources.map(({ Properties }) =>
      JSON.stringify((Properties as Record<string, unknown>)[property]),
    );
    assert.equal(new Set(names).size, count, property);
  }
  assert.doesNotMatch(JSON.stringify(template.toJSON()), /AWS::StackName/);
});

test("the state machine, the role and the topic work in grants", () => {
  const stack = newStack();
  const noderoll = add(stack);
  noderoll.stateMachine.grantStartExecution(new iam.User(stack, "Operator"));
  noderoll.topic.grantPublish(noderoll.role);

  const template = Template.fromStack(stack);
  const idOf = (name: string): string => stack.getLogicalId(noderoll.template.getResource(name));
  const allowing = (action: string, resource: string): object => ({
    Statement: [Match.objectLike({ Action: action, Resource: { Ref: idOf(resource) } })],
  });
  template.hasResourceProperties("AWS::IAM::Policy", {
    PolicyDocument: allowing("states:StartExecution", "StateMachine"),
  });
  template.hasResourceProperties("AWS::IAM::Policy", {
    PolicyDocument: allowing("sns:Publish", "Topic"),
    Roles: [{ Ref: idOf("RollRole") }],
  });
});

test("a mistake is refused at once, with the way out", () => {
  const mistakes: [Partial<NoderollProps>, RegExp][] = [
    [{ name: "n".repeat(55) }, /Name must be up to 54 letters/],
    [{ memorySize: Size.mebibytes(64) }, /MemorySize must be from 128 to 10240, not 64/],
    [{ logRetention: logs.RetentionDays.INFINITE }, /LogRetentionDays must be one of 1, 3/],
    [{ imageParameterPath: "amis/*" }, /ImageParameterPath must start with a slash/],
    [{ defaultRequest: { groups: ["g".repeat(3000)] } }, /DefaultRequest .* at most 2500/],
    [{ noProxy: ["localhost"] }, /noProxy has no effect without httpsProxy/],
    [{ maxNodeAgeSchedule: events.Schedule.rate(Duration.days(1)) }, /without maxNodeAge/],
  ];
  for (const [props, message] of mistakes) {
    assert.throws(() => add(newStack(), props), message);
  }
  const stack = newStack();
  const vpcSubnets = { subnetType: ec2.SubnetType.PUBLIC };
  assert.throws(() => add(stack, { vpc: new ec2.Vpc(stack, "Vpc"), vpcSubnets }), /private subnets/);
});

test("the RBAC comes with the package", () => {
  assert.match(readFileSync(Noderoll.RBAC_FILE, "utf8"), /kind: ClusterRoleBinding/);
});
