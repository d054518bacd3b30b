import { describeAmount, limitNames, planTerms, usedOfLimits } from "../contract/plan-terms.js";
import { ago } from "../contract/wording.js";
import type { Balance, Estop, Plan } from "../sdk/index.js";

export const credits = (millicredits: number) => String(millicredits / 1000);

export const creditsLeft = ({ unlimited, balance_millicredits }: Balance) =>
  unlimited ? "no cap" : `${credits(balance_millicredits)} left`;

export function limitRows({ limits, own, not_enforced, in_use }: Plan) {
  const used = usedOfLimits(in_use);
  return limitNames.map((name) => ({
    word: planTerms[name].word,
    isSet: limits[name] !== null,
    limit: describeAmount(name, limits[name]) + (not_enforced.some((each) => each === name) ? " (not enforced)" : ""),
    used: used[name] === undefined ? undefined : describeAmount(name, used[name]),
    from: own.includes(name) ? "account" : "default",
  }));
}

export function describeEstop({ engaged, since_ms, reason }: Estop): string {
  return engaged ? `engaged ${ago(since_ms ?? 0)}${reason ? `: ${reason}` : ""}` : "not engaged";
}
