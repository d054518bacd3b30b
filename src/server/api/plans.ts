import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import {
  Estop,
  Granted,
  GrantRequest,
  LimitsChange,
  Plan,
  Pruned,
  PruneRequest,
  Usage,
  UsageQuery,
} from "../../contract/plans.js";
import { refOf } from "../../core/workspaces/views.js";
import { route } from "./route.js";

const OneUser = Authority.extend({ user: z.string() });

export const planRoutes = [
  route({
    method: "get",
    path: "/plan",
    summary: "The account's limits, what it uses of them, and its credits",
    action: "account.credits",
    input: Authority,
    answer: Plan,
    handle: async ({ core: { plans, users }, principal }) => plans.of(await users.find(principal.accountId)),
  }),
  route({
    method: "get",
    path: "/users/:user/plan",
    summary: "Any account's limits, what it uses of them, and its credits",
    action: "user.manage",
    input: OneUser,
    answer: Plan,
    handle: async ({ core: { plans, users }, input }) => plans.of(await users.find(input.user)),
  }),
  route({
    method: "post",
    path: "/users/:user/plan",
    summary: "Change an account's limits. Those left out stay as they are",
    action: "user.manage",
    // Strict, since a misspelt limit would otherwise pass for one that is set.
    input: OneUser.extend(LimitsChange.shape).strict(),
    answer: Plan,
    handle: async ({ core: { plans, users }, input }) => plans.change(await users.find(input.user), input),
  }),
  route({
    method: "post",
    path: "/users/:user/credits/grant",
    summary: "Give an account credits, take some back, or lift its cap",
    action: "user.manage",
    input: GrantRequest,
    answer: Granted,
    handle: async ({ core: { plans, users }, input }) =>
      plans.grant(await users.find(input.user), input.credits, input.note ?? null),
  }),
  route({
    method: "get",
    path: "/credits/usage",
    summary: "The credits that the account has used, by day and by workspace, and its grants",
    action: "account.credits",
    input: Authority.extend(UsageQuery.shape),
    answer: Usage,
    handle: async ({ core: { plans, users }, principal, input }) =>
      plans.usage(await users.find(principal.accountId), input.days, principal.scope),
  }),
  route({
    method: "get",
    path: "/users/:user/credits/usage",
    summary: "The credits that any account has used, by day and by workspace, and its grants",
    action: "user.manage",
    input: OneUser.extend(UsageQuery.shape),
    answer: Usage,
    handle: async ({ core: { plans, users }, input }) => plans.usage(await users.find(input.user), input.days),
  }),
  route({
    method: "post",
    path: "/workspaces/:id/prune",
    summary: "Free disk: pause a workspace, delete some of its files, and drop its history for good",
    action: "workspace.delete",
    input: PruneRequest,
    answer: Pruned,
    async handle({ core: { pruning, disk }, workspace, input }) {
      const before = await disk.measure(workspace.account_id);
      const snapshots_deleted = await pruning.prune(workspace, input.remove ?? []);
      const freed_bytes = Math.max(0, before - (await disk.measure(workspace.account_id)));
      return { workspace: refOf(workspace), snapshots_deleted, freed_bytes };
    },
  }),
  route({
    method: "get",
    path: "/server/estop",
    summary: "Whether the emergency stop is engaged",
    action: "server.read",
    input: Authority,
    answer: Estop,
    handle: ({ core }) => core.plans.estop(),
  }),
  route({
    method: "post",
    path: "/server/estop",
    summary: "Pause every workspace, and let none start until this is lifted",
    action: "server.stop",
    input: Authority.extend({ reason: z.string().max(200).nullish().describe("Shown in each refusal.") }),
    answer: Estop.extend({ paused: z.int() }),
    handle: ({ core, input }) => core.plans.engageEstop(input.reason || null),
  }),
  route({
    method: "post",
    path: "/server/estop/lift",
    summary: "Lift the emergency stop. Each workspace wakes at its next use",
    action: "server.stop",
    input: Authority,
    answer: Estop,
    handle: ({ core }) => core.plans.liftEstop(),
  }),
];
