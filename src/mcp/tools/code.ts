import { z } from "zod";
import { Refusal } from "../../contract/errors.js";
import { describeProgress, describeSetup, workOf } from "../../contract/setup-wording.js";
import { idPattern } from "../../contract/workspaces.js";
import { applyChanges } from "../../sdk/tree/apply.js";
import { pullBranch } from "../../sdk/tree/branch.js";
import { createFromTree } from "../../sdk/tree/create.js";
import { type PushResult, pushTree } from "../../sdk/tree/push.js";
import { applyLines, branchSummary, changeLine, diffSummary, pushSummary } from "../../sdk/tree/summaries.js";
import { fitLines, listBytes } from "../text.js";
import { environment, readOnly, type Tool, tool } from "../tool.js";
import { setupArguments } from "./arguments.js";

const path = z
  .string()
  .optional()
  .describe("The project's directory on your own machine, inside your roots. Default: the first root.");

const pushCode = tool({
  name: "push_code",
  title: "Send local code to an environment",
  description:
    "Sends a local working tree to ~/work, and creates the environment if there is none of that name, as its devcontainer.json says. " +
    "It brings git history, staged, unstaged and untracked files, and submodules, but nothing that git ignores. " +
    "A folder with no git works too. Nothing local changes. A second push sends only what changed, keeps " +
    "installed files, and refuses to overwrite work done in the environment that you have not applied, or another project.",
  input: z.strictObject({
    environment,
    path,
    include: z.array(z.string()).optional().describe("Ignored files or directories to send too, such as .env."),
    force: z.boolean().optional().describe("Take a snapshot, and then discard the work done in the environment."),
    ...setupArguments,
  }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: true },
  action: "workspace.write",
  local: true,
  async run({ environment, path, include, force, ...setup }, { client, roots, signal, progress }) {
    const options = { dir: path, roots: await roots?.(), include, signal };
    const workspace = client.workspace(environment);
    const status = await workspace.status().catch((error) => {
      if (!(error instanceof Refusal && error.code === "workspace_not_found") || idPattern.test(environment))
        throw error;
    });
    const summary = (pushed: PushResult | undefined, work: string) =>
      `${pushed ? `${pushSummary(environment, pushed, "`include`")}\n` : ""}The code is in ${work}, where commands start.`;
    // An archived environment's name is free.
    if (status && (status.state !== "archived" || idPattern.test(environment))) {
      const unused =
        setup.image || setup.user ? `\nIt existed already, and stays on ${status.image.name} as ${status.user}.` : "";
      return summary(await pushTree(workspace, { ...options, force, onProgress: progress }), workOf(status)) + unused;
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
    return [created + summary(made.push, workOf(lastSetup)), ...describeSetup(lastSetup)].join("\n");
  },
});

const pullCode = tool({
  name: "pull_code",
  title: "Bring an environment's work home",
  description:
    "With `apply`, merges what changed in ~/work since the push into your local working tree, three-way: " +
    "local edits are kept, conflicts are marked and named, and the index is untouched. Applying twice is harmless. " +
    "A later apply, also from a fork, brings only newer work, and undoes what was since taken back there; a rewind undoes nothing here. " +
    "Without it, makes a local git branch with the environment's commits and, on top, its uncommitted work, " +
    "and leaves your files alone. It never moves a branch that has diverged or is checked out.",
  input: z.strictObject({
    environment,
    path,
    apply: z.boolean().optional().describe("Merge into the working tree, and make no branch."),
    branch: z.string().optional().describe("Default: coppice/ and the environment's name."),
    force: z.boolean().optional().describe("Apply even if `path` seems to hold another project."),
  }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
  action: "workspace.read",
  local: true,
  async run({ environment, path, apply, branch, force }, { client, roots, signal }) {
    if (apply && branch !== undefined)
      return { text: "Nothing was done. Give `apply` or `branch`, not both.", isError: true };
    const workspace = client.workspace(environment);
    const options = { dir: path, roots: await roots?.(), signal };
    if (!apply) {
      const pulled = await pullBranch(workspace, { ...options, branch });
      return `${branchSummary(pulled, "`apply`")}\nYour files are as they were: \`apply\` merges the changes into them.`;
    }
    const applied = await applyChanges(workspace, { ...options, force });
    const { lines, leftOut } = fitLines(applyLines(applied), String);
    if (leftOut.length) lines.push(`${leftOut.length} more files are not listed. \`git status\` shows them.`);
    return { text: lines.join("\n"), isError: applied.conflicts.length > 0 };
  },
});

const diffEnvironment = tool({
  name: "diff_environment",
  title: "Show what changed in an environment",
  description:
    "Shows what changed in ~/work since the push, the clone or the fork, whichever is later, or against " +
    "another environment: each file with its lines added and removed, and then the patch. " +
    "It covers committed, uncommitted and new files, but not what git ignores. A paused environment stays paused.",
  input: z.strictObject({
    environment,
    since: z
      .enum(["push", "fork"])
      .optional()
      .describe("Default: whichever is later. pull_code applies the changes since the push."),
    against: z.string().optional().describe("Another environment, as the old side."),
    paths: z.array(z.string()).optional().describe("Only these files, directories or globs, relative to ~/work."),
    stat: z.boolean().optional().describe("List the files, with no patch."),
  }),
  annotations: readOnly,
  action: "workspace.read",
  async run({ environment, stat, ...request }, { client, signal }) {
    const { code } = client.workspace(environment);
    const found = await code.diff(request);
    const { lines } = fitLines(found.changes, changeLine, stat ? listBytes : listBytes / 3);
    const unlisted = found.files - lines.length;
    if (unlisted > 0)
      lines.push(`${unlisted} more files are not listed: narrow it with \`paths\`${stat ? "" : ", or set `stat`"}.`);
    const list = [diffSummary(found, request.against), ...lines].join("\n");
    if (stat || found.files === 0) return list;

    let start = Buffer.alloc(0);
    for await (const chunk of await code.patch({ ...request, binary: false, signal })) {
      start = Buffer.concat([start, chunk]);
      if (start.length > listBytes) break;
    }
    const patch = fitLines(
      start.toString().replace(/\n$/, "").split("\n"),
      String,
      listBytes - Buffer.byteLength(list),
    );
    if (patch.leftOut.length)
      patch.lines.push("[The rest of the patch is left out: ask for fewer files with `paths`, or use read_file.]");
    return [list, "", ...patch.lines].join("\n");
  },
});

export const codeTools: Tool[] = [pushCode, pullCode, diffEnvironment];
