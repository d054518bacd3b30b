import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { packHeader } from "../../contract/code.js";
import {
  ChangesRequest,
  Diff,
  DiffRequest,
  GuestPath,
  Merged,
  MergeRequest,
  Pushed,
  PushRequest,
} from "../../contract/code-schemas.js";
import { CommitsRequest } from "../../contract/commit-schemas.js";
import { refusal } from "../../contract/errors.js";
import { authorize, type Principal } from "../../core/accounts/principal.js";
import type { DiffOptions } from "../../core/code/code.js";
import type { Download } from "../../core/code/visits.js";
import type { Core } from "../../core/core.js";
import type { WorkspaceRow } from "../../core/store/schema.js";
import { route } from "./route.js";

const packType = "application/x-git-packed-objects";
const bytesType = "application/octet-stream";
const patchType = "text/x-diff";

export const codeRoutes = [
  route({
    method: "get",
    path: "/workspaces/:id/code/haves",
    summary: "What a push need not send: the last push's files, as `git ls-tree -rtz` lists them",
    action: "workspace.read",
    input: Authority.extend({
      repository: GuestPath.optional().describe(
        "List the tips of this repository instead, one a line. `.` is the top.",
      ),
      list: z.stringbool().default(true).describe(`False gives only ${packHeader}, which names their tree.`),
      trail: z.stringbool().default(false).describe(`Have ${packHeader} list the states that the files descend from.`),
    }),
    answer: z.never(),
    download: bytesType,
    handle: async ({ core, workspace, input, signal }) =>
      respond(await core.code.haves(workspace, input), bytesType, signal),
  }),
  route({
    method: "post",
    path: "/workspaces/:id/code/push",
    summary: "Bring a working tree to $HOME/work. The body is a git pack",
    action: "workspace.write",
    input: Authority.extend(PushRequest.shape),
    answer: Pushed,
    upload: true,
    async handle({ core, workspace, input, body }) {
      if (input.force && (input.merge || input.rebase))
        throw refusal("invalid_request", { detail: "Give `force`, or `merge` or `rebase`, and not both." });
      const label = input.force ? "before a forced push" : "before a merging push";
      const pushed = await core.code.push(workspace, input, body(), snapshotOf(core, workspace, label));
      await core.summaries.watch(workspace.id);
      return pushed;
    },
  }),
  route({
    method: "post",
    path: "/workspaces/:id/code/merge",
    summary: "Merge another workspace's changes into this one's files, three-way, after a snapshot",
    action: "workspace.write",
    input: Authority.extend(MergeRequest.shape),
    answer: Merged,
    async handle({ core, workspace, input, principal }) {
      const from = await readable(core, principal, input.from);
      return core.code.merge(
        workspace,
        from,
        input.force ?? false,
        snapshotOf(core, workspace, `before merging ${from.name}`),
      );
    },
  }),
  route({
    method: "post",
    path: "/workspaces/:id/code/diff",
    summary: "The files that changed since the push or the fork, or that differ from another workspace's",
    action: "workspace.read",
    input: Authority.extend(DiffRequest.shape),
    answer: Diff,
    handle: async ({ core, workspace, input, principal }) =>
      core.code.diff(workspace, await comparison(core, principal, input)),
  }),
  route({
    method: "post",
    path: "/workspaces/:id/code/patch",
    summary: "The same changes, as a patch for `git apply`",
    action: "workspace.read",
    input: Authority.extend({
      ...DiffRequest.shape,
      binary: z.boolean().nullish().describe("False only names binary files. Default: true."),
    }),
    answer: z.never(),
    download: patchType,
    async handle({ core, workspace, input, principal, signal }) {
      const patch = await core.code.patch(workspace, await comparison(core, principal, input), input.binary ?? true);
      return respond(patch, patchType, signal);
    },
  }),
  route({
    method: "get",
    path: "/workspaces/:id/code/changes",
    summary: `A git pack of the files that changed since the push. ${packHeader} names its trees, before and after`,
    action: "workspace.read",
    input: Authority,
    answer: z.never(),
    download: packType,
    handle: async ({ core, workspace, signal }) => respond(await core.code.changes(workspace, {}), packType, signal),
  }),
  route({
    method: "post",
    path: "/workspaces/:id/code/changes",
    summary: "The same pack, less the contents that the caller has",
    action: "workspace.read",
    input: Authority.extend(ChangesRequest.shape),
    answer: z.never(),
    download: packType,
    handle: async ({ core, workspace, input, signal }) =>
      respond(await core.code.changes(workspace, input), packType, signal),
  }),
  route({
    method: "post",
    path: "/workspaces/:id/code/commits",
    summary: `A git pack of HEAD or another ref, with the uncommitted work in commits on top. ${packHeader} names its tip`,
    action: "workspace.read",
    input: Authority.extend(CommitsRequest.shape),
    answer: z.never(),
    download: packType,
    handle: async ({ core, workspace, input, signal }) =>
      respond(await core.code.commits(workspace, input), packType, signal),
  }),
];

async function comparison(
  core: Core,
  principal: Principal,
  { since, against, paths }: DiffRequest,
): Promise<DiffOptions> {
  if (against == null) return { since, paths };
  if (since) throw refusal("invalid_request", { detail: "Give `since` or `against`, not both." });
  return { against: await readable(core, principal, against), paths };
}

async function readable(core: Core, principal: Principal, name: string): Promise<WorkspaceRow> {
  const other = await core.workspaces.find(principal.accountId, name);
  authorize(principal, "workspace.read", other);
  return other;
}

const snapshotOf = (core: Core, workspace: WorkspaceRow, label: string) => async () =>
  (await core.history.take(workspace, { cause: "request", label })).id;

function respond({ about, body, close }: Download, type: string, signal: AbortSignal): Response {
  const leave = () => void close().catch(() => {});
  if (signal.aborted) leave();
  signal.addEventListener("abort", leave);
  const chunks = (async function* () {
    yield* body;
  })();
  const stream = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { done, value } = await chunks.next().catch((error) => {
        leave();
        throw error;
      });
      if (!done) return controller.enqueue(value);
      await close();
      controller.close();
    },
    cancel: leave,
  });
  const ascii = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const headers = new Headers({ "content-type": type });
  if (about) headers.set(packHeader, JSON.stringify(about).replace(/[^ -~]/g, ascii));
  return new Response(stream, { headers });
}
