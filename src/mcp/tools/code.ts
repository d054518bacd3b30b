import { z } from "zod";
import type { DiffRequest } from "../../contract/code-schemas.js";
import { Refusal } from "../../contract/errors.js";
import { isPattern } from "../../contract/patterns.js";
import { describeProgress, describeSetup, workOf } from "../../contract/setup-wording.js";
import { idPattern } from "../../contract/workspaces.js";
import { applyChanges } from "../../sdk/tree/apply.js";
import { branchSummary, toolPhrases } from "../../sdk/tree/branch/summary.js";
import { pullBranch } from "../../sdk/tree/branch.js";
import { createFromTree } from "../../sdk/tree/create.js";
import { pushTree } from "../../sdk/tree/push.js";
import { applyLines, changeLine, diffSummary, mergeLines, pushSummary, undoLines } from "../../sdk/tree/summaries.js";
import { undoApply } from "../../sdk/tree/undo.js";
import type { Workspace } from "../../sdk/workspace.js";
import { toEach } from "../each.js";
import { fitLines, listBytes } from "../text.js";
import { environment, readOnly, type Tool, tool } from "../tool.js";
import { environments, setupArguments } from "./arguments.js";

const path = z
  .string()
  .optional()
  .describe("The project's directory on your own machine, inside your roots. Default: the first root.");

const onlyOneOf = (names: string) => ({ text: `Nothing was done. Give only one of ${names}.`, isError: true });

/** What an apply, an undo or a merge did. A conflict makes it an error. */
function written(all: string[], { conflicts }: { conflicts: unknown[] }, bytes = listBytes) {
  const { lines, leftOut } = fitLines(all, String, Math.max(bytes - 100, Buffer.byteLength(all[0] ?? "") + 1));
  if (leftOut.length) lines.push(`${leftOut.length} more files are not listed. \`git status\` shows them.`);
  return { text: lines.join("\n"), isError: conflicts.length > 0 };
}

const pushCode = tool({
  name: "push_code",
  title: "Send local code to an environment",
  description:
    "Sends a local working tree to ~/work, and creates the environment if there is none of that name, as its devcontainer.json says. " +
    "It brings git history, staged, unstaged and untracked files, and submodules, but nothing that git ignores. " +
    "A folder with no git works too. Nothing local changes. A second push sends only what changed, keeps " +
    "installed files, and refuses to overwrite work done in the environment that you have not applied, or another project. " +
    "With `merge` or `rebase` it keeps that work, and marks and names each conflict there. A pattern pushes to each match, and creates none.",
  input: z.strictObject({
    environment: environments,
    path,
    include: z.array(z.string()).optional().describe("Ignored files or directories to send too, such as .env."),
    merge: z.boolean().optional().describe("Take a snapshot, and merge with the work done in the environment."),
    rebase: z.boolean().optional().describe("The same, and replay the environment's commits on your HEAD."),
    force: z.boolean().optional().describe("Take a snapshot, and then discard the work done in the environment."),
    ...setupArguments,
  }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: true },
  action: "workspace.write",
  local: true,
  async run({ environment, path, include, force, merge, rebase, ...setup }, context) {
    const { client, roots, signal, progress } = context;
    if ([force, merge, rebase].filter(Boolean).length > 1) return onlyOneOf("`merge`, `rebase` and `force`");
    const options = { dir: path, roots: await roots?.(), include, signal };
    const push = async (workspace: Workspace, onProgress?: (message: string) => void) => {
      const pushed = await pushTree(workspace, { ...options, force, merge, rebase, onProgress });
      return { text: pushSummary(workspace.name, pushed, "`include`"), isError: pushed.conflicts.length > 0 };
    };
    if (isPattern(environment)) return toEach(context, environment, (each) => push(each), { atOnce: 1 });

    const workspace = client.workspace(environment);
    const status = await workspace.status().catch((error) => {
      if (!(error instanceof Refusal && error.code === "workspace_not_found") || idPattern.test(environment))
        throw error;
    });
    const whereabouts = (work: string) => `The code is in ${work}, where commands start.`;
    // An archived environment's name is free.
    if (status && (status.state !== "archived" || idPattern.test(environment))) {
      const unused =
        setup.image || setup.user ? `\nIt existed already, and stays on ${status.image.name} as ${status.user}.` : "";
      const { text, isError } = await push(workspace, progress);
      return { text: `${text}\n${whereabouts(workOf(status))}${unused}`, isError };
    }

    let created = "";
    const made = await createFromTree(client, {
      ...options,
      ...setup,
      name: environment,
      onProgress: (step) => progress(describeProgress(step)),
      onCreated({ name, id }) {
        created = `Created ${name} (${id}), since no environment had that name.\n`;
      },
    }).catch((error: Error) => {
      error.message = created + error.message;
      throw error;
    });
    const { lastSetup } = made.workspace;
    const pushed = made.push ? `${pushSummary(environment, made.push, "`include`")}\n` : "";
    return [created + pushed + whereabouts(workOf(lastSetup)), ...describeSetup(lastSetup)].join("\n");
  },
});

const pullCode = tool({
  name: "pull_code",
  title: "Bring an environment's work home",
  description:
    "With `apply`, merges what changed in ~/work since the push into your local working tree, three-way: " +
    "local edits are kept, conflicts are marked and named, and the index is untouched. Applying twice is harmless. " +
    "A later apply, also from a fork, brings only newer work, and undoes what was since taken back there; a rewind undoes nothing here. " +
    "`dry_run` shows what an apply would write. `undo` takes the last apply back and keeps your later edits; a second takes back the one before. " +
    "With none of these, makes a local git branch with the environment's commits and, on top, its uncommitted work, " +
    "and leaves your files alone. It never moves a branch that has diverged or is checked out.",
  input: z.strictObject({
    environment,
    path,
    apply: z.boolean().optional().describe("Merge into the working tree, and make no branch."),
    undo: z.boolean().optional().describe("Take this environment's last apply out of the working tree again."),
    dry_run: z.boolean().optional().describe("Say what an apply, or an undo, would write, and write nothing."),
    branch: z.string().optional().describe("Default: coppice/ and the environment's name."),
    ref: z.string().optional().describe("The environment's branch, stash or commit to pull. Default: its HEAD."),
    force: z
      .boolean()
      .optional()
      .describe("Apply even to another project, and even to delete what git cannot restore."),
  }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: false },
  action: "workspace.read",
  local: true,
  async run({ environment, path, apply, undo, dry_run: dryRun, branch, ref, force }, { client, roots, signal }) {
    const isToTree = apply || undo || dryRun;
    if ((apply && undo) || (isToTree && branch !== undefined)) return onlyOneOf("`apply`, `undo` and `branch`");
    if (isToTree && ref !== undefined) return onlyOneOf("`apply`, `undo` and `ref`");
    const workspace = client.workspace(environment);
    const options = { dir: path, roots: await roots?.(), signal };
    if (!isToTree) {
      const pulled = await pullBranch(workspace, { ...options, branch, ref });
      const next = ref === undefined ? ": `apply` merges the changes into them" : "";
      return `${branchSummary(pulled, toolPhrases)}\nYour files are as they were${next}.`;
    }
    const result = await (undo ? undoApply : applyChanges)(workspace, { ...options, force, dryRun });
    return written((undo ? undoLines : applyLines)(result), result);
  },
});

const mergeEnvironment = tool({
  name: "merge_environment",
  title: "Merge one environment's work into another",
  description:
    "Merges what `from` has changed in ~/work since their common fork, or else the push, into the files of `environment`, three-way, after a snapshot " +
    "that rewind_environment can go back to. Conflicts are marked there and named. Commits and the index stay, and " +
    "`from` is untouched. Merging again brings only newer work.",
  input: z.strictObject({
    environment: environments,
    from: z.string().describe("The name or id of the environment whose changes are taken."),
    force: z
      .boolean()
      .optional()
      .describe("Merge even from another project, and even to delete what git cannot restore."),
  }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
  action: "workspace.write",
  run: ({ environment, from, force }, context) =>
    toEach(
      context,
      environment,
      async ({ id, name, code }, bytes) => {
        if (isPattern(environment) && [id, name].includes(from)) return "It is the source, and stays as it is.";
        const merged = await code.merge({ from, force, signal: context.signal });
        return written(mergeLines(from, name, merged), merged, bytes);
      },
      { atOnce: 4 },
    ),
});

const diffEnvironment = tool({
  name: "diff_environment",
  title: "Show what changed in an environment",
  description:
    "Shows what changed in ~/work since the push or the clone, which is what pull_code brings, or against " +
    "another environment: each file with its lines added and removed, and then the patch. " +
    "It covers committed, uncommitted and new files, but not what git ignores. A paused environment stays paused.",
  input: z.strictObject({
    environment: environments,
    since: z
      .enum(["push", "fork"])
      .optional()
      .describe("Default: push. fork leaves out what a fork has from its ancestors, though a pull brings that too."),
    against: z.string().optional().describe("Another environment, as the old side."),
    paths: z.array(z.string()).optional().describe("Only these files, directories or globs, relative to ~/work."),
    stat: z.boolean().optional().describe("List the files, with no patch. Default with a pattern: true."),
  }),
  annotations: readOnly,
  action: "workspace.read",
  run: ({ environment, stat = isPattern(environment), ...request }, context) =>
    toEach(context, environment, (workspace, bytes) => diffText(workspace, request, stat, bytes, context.signal), {
      atOnce: 4,
    }),
});

async function diffText({ code }: Workspace, request: DiffRequest, stat: boolean, bytes: number, signal: AbortSignal) {
  const found = await code.diff(request);
  const { lines } = fitLines(found.changes, changeLine, stat ? bytes - 150 : bytes / 3);
  const unlisted = found.files - lines.length;
  if (unlisted > 0)
    lines.push(`${unlisted} more files are not listed: narrow it with \`paths\`${stat ? "" : ", or set `stat`"}.`);
  const list = [diffSummary(found, request.against ?? undefined), ...lines].join("\n");
  if (stat || found.files === 0) return list;

  let start = Buffer.alloc(0);
  for await (const chunk of await code.patch({ ...request, binary: false, signal })) {
    start = Buffer.concat([start, chunk]);
    if (start.length > bytes) break;
  }
  const patch = fitLines(
    start.toString().replace(/\n$/, "").split("\n"),
    String,
    bytes - Buffer.byteLength(list) - 100,
  );
  if (patch.leftOut.length)
    patch.lines.push("[The rest of the patch is left out: ask for fewer files with `paths`, or use read_file.]");
  return [list, "", ...patch.lines].join("\n");
}

export const codeTools: Tool[] = [pushCode, pullCode, mergeEnvironment, diffEnvironment];
