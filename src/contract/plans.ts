import { z } from "zod";
import { Authority, Balance } from "./accounts.js";
import { creditRange, describeRange, eachLimit, limitNames, planTerms, type Range } from "./plan-terms.js";
import { WorkspaceRef } from "./workspaces.js";

const amountOr = <const Words extends [string, ...string[]]>(range: Range, ...words: Words) => {
  const wanted =
    range.kind === "size" ? `a number of bytes from ${range.least} to ${range.most}` : describeRange(range);
  const error = `must be ${wanted}, or ${words.map((word) => `"${word}"`).join(" or ")}`;
  const number = range.kind === "fraction" ? z.number() : z.int({ error });
  return z.union([number.min(range.least, error).max(range.most, error), z.enum(words)], { error });
};

export const Limits = z
  .object(eachLimit((name) => z.number().nullable().describe(`The most ${planTerms[name].about}. Null for no limit.`)))
  .meta({ id: "Limits" });
export type Limits = z.infer<typeof Limits>;

/** What is left out stays as it is. */
export const LimitsChange = z.object(eachLimit((name) => amountOr(planTerms[name], "unlimited", "default").optional()));
export type LimitsChange = z.infer<typeof LimitsChange>;

const OfUser = z.object({ user_id: z.string(), name: z.string(), balance: Balance });

export const Plan = OfUser.extend({
  limits: Limits,
  own: z.array(z.enum(limitNames)).describe("The limits that are set for this account. The rest are the defaults."),
  not_enforced: z
    .array(z.enum(["memory_bytes", "cpus", "processes"]))
    .describe("The limits for which this machine gives no cgroup."),
  in_use: z.object({
    live_workspaces: z.int(),
    active_leases: z.int(),
    running: z.int().describe("Commands and terminals."),
    disk_bytes: z.int().describe("As last measured."),
  }),
}).meta({ id: "Plan" });
export type Plan = z.infer<typeof Plan>;

export const GrantRequest = Authority.extend({
  user: z.string(),
  credits: amountOr({ ...creditRange, least: -creditRange.most }, "unlimited").describe(
    "To a thousandth. An account with no cap gets one. A negative amount takes credits back.",
  ),
  note: z.string().max(200).nullish(),
});

export const Granted = OfUser.meta({ id: "Granted" });
export type Granted = z.infer<typeof Granted>;

export const UsageQuery = z.object({
  days: z.coerce.number().int().min(1).max(366).default(30).describe("How many days, in UTC, today included."),
});

export const Usage = OfUser.extend({
  days: z.array(z.object({ date: z.string(), used_millicredits: z.int() })).describe("Every day, oldest first."),
  workspaces: z
    .array(z.object({ workspace: WorkspaceRef, deleted: z.boolean(), used_millicredits: z.int() }))
    .describe("Those that ran in these days, the costliest first."),
  grants: z
    .array(
      z.object({
        at_ms: z.int(),
        millicredits: z.int().nullable().describe("Null where the cap was lifted."),
        note: z.string().nullable(),
      }),
    )
    .describe("Those of these days, oldest first."),
}).meta({ id: "Usage" });
export type Usage = z.infer<typeof Usage>;

export const Estop = z
  .object({ engaged: z.boolean(), since_ms: z.int().nullable(), reason: z.string().nullable() })
  .meta({ id: "Estop" });
export type Estop = z.infer<typeof Estop>;

export const PruneRequest = Authority.extend({
  remove: z
    .array(
      z
        .string()
        .min(1)
        .max(1000)
        .regex(/^[^\0]*$/, "holds a NUL character"),
    )
    .max(100)
    .nullish()
    .describe("Files and directories to delete first. A relative path starts where a command does."),
});

export const Pruned = z
  .object({ workspace: WorkspaceRef, snapshots_deleted: z.int(), freed_bytes: z.int() })
  .meta({ id: "Pruned" });
export type Pruned = z.infer<typeof Pruned>;
