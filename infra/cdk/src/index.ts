export type { RollHook } from "./hooks";
export { Noderoll } from "./noderoll";
export type { NoderollProps } from "./props";
export type { Amount, GroupSettings, RollOverride, RollRequest, RollWindow } from "./request";
