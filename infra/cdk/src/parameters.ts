/**
 * Fills in the template's parameters. CloudFormation never sees them, so the defaults and the
 * constraints that the template declares are applied here.
 */

import { Token } from "aws-cdk-lib";

export type Value = string | number | readonly string[];

export interface Declaration {
  readonly Type: string;
  readonly Default?: string | number;
  readonly AllowedPattern?: string;
  readonly AllowedValues?: readonly (string | number)[];
  readonly MaxLength?: number;
  readonly MinValue?: number;
  readonly MaxValue?: number;
  readonly ConstraintDescription?: string;
}

function violation(value: string | number, declared: Declaration): string | undefined {
  const { AllowedPattern = "[^]*", AllowedValues, MaxLength = Infinity } = declared;
  const { MinValue = -Infinity, MaxValue = Infinity } = declared;
  if (AllowedValues && !AllowedValues.includes(value)) {
    return `must be one of ${AllowedValues.join(", ")}`;
  }
  if (typeof value === "number") {
    const fits = value >= MinValue && value <= MaxValue;
    return fits ? undefined : `must be from ${String(MinValue)} to ${String(MaxValue)}`;
  }
  const fits = value.length <= MaxLength && new RegExp(`^(?:${AllowedPattern})$`).test(value);
  return fits ? undefined : (declared.ConstraintDescription ?? `must match ${AllowedPattern}`);
}

function settle(name: string, declared: Declaration, given: Value | undefined): Value {
  if (given === undefined) {
    if (declared.Default === undefined) {
      throw new Error(`noderoll: ${name} is required.`);
    }
    const isList = declared.Type === "CommaDelimitedList";
    return isList ? String(declared.Default).split(",") : declared.Default;
  }
  // A list's constraints hold for each member.
  const members = Token.isUnresolved(given) ? [] : [given].flat();
  for (const member of members.filter((each) => !Token.isUnresolved(each))) {
    const problem = violation(member, declared);
    if (problem) {
      throw new Error(`noderoll: ${name} ${problem}, not ${JSON.stringify(member)}.`);
    }
  }
  return given;
}

/** A value for every parameter of the template. */
export function settleParameters(
  declarations: Record<string, Declaration>,
  given: Record<string, Value | undefined>,
): Record<string, Value> {
  return Object.fromEntries(
    Object.entries(declarations).map(([name, declared]) => {
      // A parameter that the template gains must get a prop too.
      if (!(name in given)) {
        throw new Error(`noderoll: the construct does not know the template's parameter ${name}.`);
      }
      return [name, settle(name, declared, given[name])];
    }),
  );
}
