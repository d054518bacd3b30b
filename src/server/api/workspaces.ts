import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { taskEvents } from "../../contract/images.js";
import { Setup, SetupRequest } from "../../contract/setup.js";
import { DiskUsage } from "../../contract/snapshots.js";
import {
  Archived,
  ArchiveRequest,
  Created,
  CreateRequest,
  Forked,
  ForkRequest,
  idPattern,
  Lineage,
  ListRequest,
  Name,
  Released,
  ReleaseRequest,
  State,
  WorkspaceEvent,
  WorkspacePage,
  WorkspaceRef,
  WorkspaceStatus,
} from "../../contract/workspaces.js";
import { authorize } from "../../core/accounts/principal.js";
import { cloneCommand } from "../../core/jobs/clone.js";
import { writePolicy } from "../../core/network/policies.js";
import { secretOf } from "../../core/secrets/terms.js";
import type { Beginning, SetUp } from "../../core/setup/setups.js";
import { byId, requireLive, requirePresent } from "../../core/workspaces/rows.js";
import { refOf, stateAtRest } from "../../core/workspaces/views.js";
import type { Origins } from "../addresses.js";
import { shareOf } from "./links.js";
import { route } from "./route.js";
import { taskStream } from "./task-stream.js";

const setupOf = (setup: SetUp, origins: Origins): Setup => ({
  ...setup,
  links: setup.links.map((link) => shareOf(link, origins)),
});

export const workspaceRoutes = [
  route({
    method: "post",
    path: "/workspaces",
    summary: "Create a workspace",
    action: "workspace.create",
    input: CreateRequest,
    answer: Created,
    status: 201,
    async handle({ core, principal, origins, input }) {
      const { name, ref, secrets, network } = input;
      let { repo } = input;
      let beginning: Beginning | undefined;
      const workspace = await core.workspaces.create(principal.accountId, name ?? undefined, async (db, made) => {
        beginning = await core.setups.begin(db, made, input);
        for (const secret of secrets ?? []) {
          const granted = secretOf(await core.secrets.writeGrant(db, made, secret, true));
          // Granting a written secret is as good as reading it.
          authorize(principal, granted.readable_by_workspace ? "secret.manage" : "secret.grant");
        }
        if (network) await writePolicy(db, made.id, network);
        // So that a clone which may not run leaves no empty workspace.
        if (repo) await core.admission.requireCommand(db, made);
      });
      // As when another request has taken the last place meanwhile.
      const undo = (error: unknown) => core.housekeeping.delete(workspace).then(() => Promise.reject(error));
      if (input.setup && !beginning) {
        const remote = repo ? { repo, ref: ref ?? undefined } : undefined;
        beginning = await core.setups.fromCache(workspace, input.setup, remote).catch(undo);
        if (beginning) repo = undefined;
      }
      const clone = repo && (await core.jobs.start(workspace, cloneCommand(repo, ref ?? undefined)).catch(undo));
      if (input.repo) await core.summaries.watch(workspace.id);
      const setup = beginning && setupOf(await core.setups.finish(principal, workspace, beginning), origins);
      const biscuit = core.credentials.biscuit(principal, workspace.id);
      return { workspace: refOf(workspace), biscuit, setup, ...(clone && { clone: { exec_id: clone.id } }) };
    },
  }),
  route({
    method: "post",
    path: "/workspaces/:id/setup",
    summary: "Follow the devcontainer.json in a workspace's code. A new one is also put on its image",
    // It brings one of the account's images in, and leaves a template.
    action: "workspace.create",
    input: Authority.extend(SetupRequest.shape),
    answer: taskEvents(Setup),
    stream: true,
    async handle({ core, principal, workspace, input, origins, ...services }) {
      requireLive(workspace);
      return taskStream(services, async (task) =>
        setupOf(await core.setups.run(principal, workspace, input, task), origins),
      );
    },
  }),
  route({
    method: "get",
    path: "/workspaces",
    summary: "List the account's workspaces, oldest first",
    action: "workspace.list",
    input: ListRequest,
    answer: WorkspacePage,
    async handle({ core, principal, input: { match, limit, after, wait_ms } }) {
      if (match === undefined) return core.views.list(principal, { limit, after, wait_ms });
      const find = async () =>
        (await core.workspaces.match(principal, match)).sort(byId).filter(({ id }) => id > (after ?? ""));
      return core.views.page(principal, find, { limit, wait_ms });
    },
  }),
  route({
    method: "post",
    path: "/workspaces/:id/token",
    summary: "Get a biscuit: a token for this workspace alone",
    action: "workspace.token",
    input: Authority,
    answer: z.object({ biscuit: z.string() }),
    handle: async ({ core, principal, workspace }) => ({ biscuit: core.credentials.biscuit(principal, workspace.id) }),
  }),
  route({
    method: "get",
    path: "/workspaces/:id",
    summary: "A workspace's state and lease",
    action: "workspace.read",
    input: Authority,
    answer: WorkspaceStatus,
    handle: ({ core, workspace }) => core.views.status(workspace.id),
  }),
  route({
    method: "get",
    path: "/workspaces/:id/lineage",
    summary: "A workspace's head snapshot, ancestors and forks",
    action: "workspace.read",
    input: Authority,
    answer: Lineage,
    handle: ({ core, principal, workspace }) => core.views.lineage(principal, workspace),
  }),
  route({
    method: "get",
    path: "/workspaces/:id/events",
    summary: "Up to 1,000 events of a workspace's log, oldest first",
    action: "workspace.read",
    input: Authority.extend({ after: z.coerce.number().int().min(0).default(0) }),
    answer: z.object({ events: z.array(WorkspaceEvent) }),
    handle: async ({ core, workspace, input }) => ({ events: await core.views.events(workspace.id, input.after) }),
  }),
  route({
    method: "post",
    path: "/workspaces/:id/fork",
    summary: "Fork a workspace, with its files as they are now",
    action: "workspace.fork",
    input: ForkRequest,
    answer: Forked,
    async handle({ core, principal, workspace, input: { name, count, snapshot } }) {
      const workspaces = (
        await core.workspaces.fork(workspace, {
          name: name ?? undefined,
          count: count ?? undefined,
          snapshot: snapshot ?? undefined,
          keyId: principal.scope?.keyId,
        })
      ).map(refOf);
      return { workspace: workspaces[0] as WorkspaceRef, workspaces };
    },
  }),
  route({
    method: "post",
    path: "/workspaces/:id/release",
    summary: "Pause a workspace: end its processes, and seal its files",
    action: "workspace.pause",
    input: ReleaseRequest,
    answer: Released,
    async handle({ core, workspace, input }) {
      const options = { fencingToken: input.fencing_token ?? undefined, discard: input.discard ?? false };
      const { row, wasRunning: released } = await core.lifecycle.release(workspace.id, options);
      return { workspace: refOf(workspace), state: stateAtRest(requirePresent(row)), released };
    },
  }),
  route({
    method: "post",
    path: "/workspaces/:id/archive",
    summary: "Archive a workspace, which deletes nothing",
    action: "workspace.archive",
    input: ArchiveRequest,
    answer: Archived,
    async handle({ core, workspace, input }) {
      const archived_at_ms = await core.lifecycle.archive(workspace.id, input.pause ?? false);
      return { workspace: refOf(workspace), state: "archived" as const, archived_at_ms };
    },
  }),
  route({
    method: "post",
    path: "/workspaces/:id/unarchive",
    summary: "Bring an archived workspace back",
    action: "workspace.archive",
    input: Authority.extend({
      name: Name.nullish().describe("In place of its own, if another workspace has taken that."),
    }),
    answer: z.object({ workspace: WorkspaceRef, state: State }),
    async handle({ core, principal, params, workspace, input }) {
      // A name finds a live workspace first, and here the archived one is meant.
      const archived = idPattern.test(params.id ?? "") ? undefined : await core.workspaces.archivedNamesake(workspace);
      if (archived) authorize(principal, "workspace.archive", archived);
      const { row, wasRunning } = await core.lifecycle.unarchive((archived ?? workspace).id, input.name ?? undefined);
      return { workspace: refOf(row), state: wasRunning ? "running" : stateAtRest(row) };
    },
  }),
  route({
    method: "post",
    path: "/workspaces/:id/delete",
    summary: "Delete a workspace's files, history and logs for good. Its forks stay whole",
    action: "workspace.delete",
    input: Authority,
    answer: z.object({ workspace: WorkspaceRef }),
    async handle({ core, workspace }) {
      await core.housekeeping.delete(workspace);
      await core.disk.settle(workspace.account_id);
      return { workspace: refOf(workspace) };
    },
  }),
  route({
    method: "get",
    path: "/disk-usage",
    summary: "Each workspace's own and shared bytes",
    action: "workspace.list",
    input: Authority,
    answer: DiskUsage,
    handle: ({ core, principal }) => core.housekeeping.usage(principal),
  }),
];
