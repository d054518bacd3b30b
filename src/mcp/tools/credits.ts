import { z } from "zod";
import { limitNames, planTerms } from "../../contract/plan-terms.js";
import { size } from "../../contract/wording.js";
import { readOnly, tool } from "../tool.js";

export const getCreditBalance = tool({
  name: "get_credit_balance",
  title: "Show the credit balance",
  description:
    "Shows how many credits the account has left and has used, and its limits. One credit is one environment running " +
    "for one minute; a paused one uses none.",
  input: z.strictObject({}),
  annotations: readOnly,
  action: "account.credits",
  async run(_input, { client }) {
    const { balance, limits, not_enforced, in_use } = await client.plans.get();
    const { unlimited, balance_credits, used_millicredits } = balance;
    const set = limitNames.flatMap((name) => {
      const { kind, about } = planTerms[name];
      const most = limits[name];
      if (most === null || not_enforced.some((each) => each === name)) return [];
      return `${kind === "size" ? `${size(most)} of` : most} ${about.replace("workspace", "environment")}`;
    });
    return [
      `Credits left: ${unlimited ? "unlimited" : balance_credits}. Used so far: ${used_millicredits / 1000}. ` +
        "One credit is one environment running for one minute.",
      ...(balance_credits === 0
        ? ["No environment runs until an administrator grants more. Files are kept, and can be read and pulled."]
        : []),
      ...(set.length > 0
        ? [
            `Limits: ${set.join("; ")}.`,
            `In use: ${in_use.live_workspaces} environments, ${in_use.active_leases} running, ${in_use.running} commands, ${size(in_use.disk_bytes)} of disk.`,
          ]
        : []),
    ].join("\n");
  },
});
