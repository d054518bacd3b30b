import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import {
  Archived,
  ArchiveRequest,
  Created,
  CreateRequest,
  Forked,
  ForkRequest,
  Lineage,
  Released,
  ReleaseRequest,
  WorkspaceEvent,
  type WorkspaceRef,
  WorkspaceStatus,
  WorkspaceSummary,
} from "../../contract/workspaces.js";
import { cloneCommand } from "../../core/jobs/clone.js";
import { refOf } from "../../core/workspaces/views.js";
import { route } from "./route.js";

export const workspaceRoutes = [
  route({
    method: "post",
    path: "/workspaces",
    summary: "Create a workspace",
    action: "workspace.create",
    input: CreateRequest,
    answer: Created,
    status: 201,
    async handle({ core, principal, input: { name, repo, ref } }) {
      const workspace = await core.workspaces.create(principal.accountId, name ?? undefined);
      const clone = repo && (await core.jobs.start(workspace, cloneCommand(repo, ref ?? undefined)));
      const biscuit = core.credentials.biscuit(principal, workspace.id);
      return { workspace: refOf(workspace), biscuit, ...(clone && { clone: { exec_id: clone.id } }) };
    },
  }),
  route({
    method: "get",
    path: "/workspaces",
    summary: "List the account's workspaces, oldest first",
    action: "workspace.list",
    input: Authority,
    answer: z.object({ workspaces: z.array(WorkspaceSummary) }),
    handle: async ({ core, principal }) => ({ workspaces: await core.views.list(principal.accountId) }),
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
    handle: ({ core, workspace }) => core.views.lineage(workspace),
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
    async handle({ core, workspace, input: { name, count } }) {
      const workspaces = (await core.workspaces.fork(workspace, name ?? undefined, count ?? undefined)).map(refOf);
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
      const released = await core.lifecycle.pause(workspace.id, options);
      return { workspace: refOf(workspace), state: (await core.views.status(workspace.id)).state, released };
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
];
