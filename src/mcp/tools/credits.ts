import { z } from "zod";
import { readOnly, tool } from "../tool.js";

export const getCreditBalance = tool({
  name: "get_credit_balance",
  title: "Show the credit balance",
  description:
    "Shows how many credits the account has left and has used. One credit is one environment running for one " +
    "minute; a paused one uses none.",
  input: z.strictObject({}),
  annotations: readOnly,
  action: "account.credits",
  async run(_input, { client }) {
    const { unlimited, balance_credits, used_millicredits } = await client.balance();
    return (
      `Credits left: ${unlimited ? "unlimited" : balance_credits}. Used so far: ${used_millicredits / 1000}. ` +
      "One credit is one environment running for one minute."
    );
  },
});
