import { z } from "zod";
import { refusal } from "../../contract/errors.js";
import { limits } from "../../contract/limits.js";
import type { Secret } from "../../contract/secrets.js";
import { describeProgress, describeSetup, workOf } from "../../contract/setup-wording.js";
import { CloneFailed } from "../../sdk/clone-failed.js";
import { Tail } from "../tail.js";
import { counted, fitLines } from "../text.js";
import { environment, tool } from "../tool.js";
import { environments, setupArguments } from "./arguments.js";

const nameRule = `Up to ${limits.nameLength} letters, digits, dots, dashes and underscores.`;

export const createEnvironment = tool({
  name: "create_environment",
  title: "Create an environment",
  description:
    "Creates a Linux environment whose files persist between calls, with internet access and the toolchain of the host or of an `image`. " +
    "With `repo`, clones it into ~/work, which is then the default directory of commands, and follows its devcontainer.json, which can take minutes. " +
    "If the clone fails, the environment still exists: clone again in it with run_command, or delete it. " +
    "To start from one that is already prepared, use `template` or checkpoint_environment, which are much faster.",
  input: z.strictObject({
    name: z.string().optional().describe(`${nameRule} Made up if left out.`),
    repo: z.string().optional().describe("A git repository's http(s) URL."),
    ref: z.string().optional().describe("A branch, tag or commit of `repo`. Default: its default branch."),
    secrets: z
      .array(z.string())
      .optional()
      .describe(
        "Names of the user's brokered secrets to grant, such as one for a private `repo`. You get placeholders, never values.",
      ),
    ...setupArguments,
    template: z.string().optional().describe("Start from this template, with its files and services. See list_images."),
  }),
  annotations: { readOnlyHint: false, destructiveHint: false, idempotentHint: false, openWorldHint: true },
  action: "workspace.create",
  async run({ name, repo, ref, secrets, ...setup }, { client, signal, progress }) {
    const brokered = async () => (await client.secrets.list()).filter(({ kind }) => kind === "brokered");
    const offer = (known: Secret[]) =>
      `Secrets that you may name: ${known.map((each) => `${each.name} (${each.hosts.join(", ")})`).join("; ") || "none"}. Only the user can add one.`;
    const known = secrets?.length ? await brokered() : [];
    if (secrets?.some((wanted) => !known.some((each) => each.name === wanted))) {
      throw refusal("secret_not_found", {
        detail: "Nothing was created: one of `secrets` is no brokered secret.",
        remedy: offer(known),
      });
    }
    const output = new Tail();
    progress("Creating the environment");
    const workspace = await client
      .create({
        name,
        repo,
        ref,
        secrets,
        ...setup,
        signal,
        onProgress: (step) => progress(describeProgress(step)),
        onOutput(_fd, data) {
          output.push(data);
          progress(output.latestLine() ?? "Cloning");
        },
      })
      .catch(async (error) => {
        if (!(error instanceof CloneFailed) || !/could not read Username|Authentication failed/.test(error.message))
          throw error;
        throw new Error(
          `${error.message}\nFor a private repository, create another environment with \`secrets\`. ${offer(await brokered())}`,
        );
      });
    const work = workOf(workspace.lastSetup);
    const contents = repo
      ? `The repository${ref ? `, at ${ref},` : ""} is in ${work}, where commands start.`
      : workspace.lastSetup
        ? `Commands start in ${work} if that exists, or else in the image's WORKDIR or the home.`
        : "Commands start in /root, or in /root/work once that exists.";
    return [`Created ${workspace.name} (${workspace.id}). ${contents}`, ...describeSetup(workspace.lastSetup)].join(
      "\n",
    );
  },
});

export const checkpointEnvironment = tool({
  name: "checkpoint_environment",
  title: "Fork an environment",
  description:
    "Forks an environment in milliseconds: each fork is a new environment with all the files as they are now, " +
    "and from then on neither sees the other's changes. A fork inherits services, which start at its first use, " +
    "but no plain processes or links. The original is untouched, and goes on running if it was. " +
    "Fork before a risky change, or prepare once and fork with `count` to try several things side by side.",
  input: z.strictObject({
    environment,
    name: z
      .string()
      .optional()
      .describe(`The fork's name; with \`count\`, the stem of NAME-1, NAME-2 and so on. ${nameRule}`),
    snapshot: z.string().optional().describe("Fork from this snapshot, by id or label, and not from the present."),
    count: z
      .int()
      .optional()
      .meta({ minimum: 1, maximum: limits.forksAtOnce, description: "How many forks to make. Default: 1." }),
  }),
  annotations: { readOnlyHint: false, destructiveHint: false, idempotentHint: false, openWorldHint: false },
  action: "workspace.fork",
  async run({ environment, name, count, snapshot }, { client, progress }) {
    const source = client.workspace(environment);
    progress(`Taking a snapshot of ${environment}`, 0.5, count ?? 1);
    const forks =
      count === undefined ? [await source.fork(name, { snapshot })] : await source.forkMany(count, name, { snapshot });
    for (const [index, fork] of forks.entries())
      progress(`Fork ${index + 1} of ${forks.length}: ${fork.name}`, index + 1, forks.length);
    const { lines, leftOut } = fitLines(forks, (fork) => `${fork.name} (${fork.id})`);
    if (leftOut.length) lines.push(`Also made: ${leftOut.length} more, up to ${leftOut.at(-1)?.name}.`);
    return [
      `Made ${counted(forks.length, "fork")} of ${environment}, with its files and services, and none of its plain processes:`,
      ...lines,
    ].join("\n");
  },
});

export const pauseEnvironment = tool({
  name: "pause_environment",
  title: "Pause an environment",
  description:
    "Kills all of an environment's processes, keeps all of its files, and stops the meter. " +
    "The next run_command, or a visit to one of its links, wakes it: services start again then, and plain processes do not. " +
    "An idle environment pauses by itself. Harmless when it is already paused.",
  input: z.strictObject({ environment: environments }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
  action: "workspace.pause",
  async run({ environment }, { client }) {
    const results = await Promise.all((await client.match(environment)).map((each) => each.pause()));
    const idle = results.filter(({ released }) => !released);
    const paused = results.filter(({ released }) => released);
    const kept =
      "Processes have ended, files are kept, and no credits are used. The next use wakes it, and starts its services but no plain process.";
    return [
      ...(paused.length ? [`${namesOf(paused)} ${paused.length > 1 ? "are" : "is"} paused. ${kept}`] : []),
      ...(idle.length ? [`${namesOf(idle)} ${idle.length > 1 ? "were" : "was"} not running, so nothing changed.`] : []),
    ].join("\n");
  },
});

export const deleteEnvironment = tool({
  name: "delete_environment",
  title: "Archive an environment",
  description:
    "Archives an environment: kills all of its processes and frees its name. It runs no more, unless a person unarchives it. " +
    "Its files and history are kept on the server, and its forks are unaffected. " +
    "To stop one that you may use again, call pause_environment.",
  input: z.strictObject({ environment: environments }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
  action: "workspace.archive",
  async run({ environment }, { client }) {
    const results = await Promise.all((await client.match(environment)).map((each) => each.archive({ pause: true })));
    return `${namesOf(results)} ${results.length > 1 ? "are" : "is"} archived. Files, history and forks are kept, and the name is free.`;
  },
});

const namesOf = (results: { workspace: { name: string } }[]) =>
  results.map(({ workspace }) => workspace.name).join(", ");
