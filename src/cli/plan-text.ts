import { type LimitName, limitNames, planTerms } from "../contract/plan-terms.js";
import { ago, size } from "../contract/wording.js";
import type { Balance, Estop, Plan } from "../sdk/index.js";

export const credits = (millicredits: number) => String(millicredits / 1000);

export const creditsLeft = ({ unlimited, balance_millicredits }: Balance) =>
  unlimited ? "no cap" : `${credits(balance_millicredits)} left`;

function amount(name: LimitName, value: number | null): string {
  if (value === null) return "unlimited";
  return planTerms[name].kind === "size" ? size(value) : String(value);
}

export function limitRows({ limits, own, not_enforced, in_use }: Plan) {
  const used: Partial<Record<LimitName, number>> = {
    max_workspaces: in_use.live_workspaces,
    max_concurrent: in_use.active_leases,
    exec_max_concurrent: in_use.running,
    disk_bytes: in_use.disk_bytes,
  };
  return limitNames.map((name) => ({
    word: planTerms[name].word,
    isSet: limits[name] !== null,
    limit: amount(name, limits[name]) + (not_enforced.some((each) => each === name) ? " (not enforced)" : ""),
    used: used[name] === undefined ? undefined : amount(name, used[name]),
    from: own.includes(name) ? "account" : "default",
  }));
}

export function describeEstop({ engaged, since_ms, reason }: Estop): string {
  return engaged ? `engaged ${ago(since_ms ?? 0)}${reason ? `: ${reason}` : ""}` : "not engaged";
}
