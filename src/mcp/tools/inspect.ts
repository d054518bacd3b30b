import { z } from "zod";
import { describeCode, listWaitMs } from "../../contract/code-wording.js";
import { describeDurability, describeRecovery } from "../../contract/fleet-wording.js";
import { describePolicy } from "../../contract/network-terms.js";
import { isPattern, matches } from "../../contract/patterns.js";
import { describeReach } from "../../contract/secret-terms.js";
import type { Secret } from "../../contract/secrets.js";
import type { Snapshot } from "../../contract/snapshots.js";
import { ago, timeOf } from "../../contract/wording.js";
import type { Lineage, State } from "../../contract/workspaces.js";
import { forkTree } from "../fork-tree.js";
import { describeJob, describeService } from "../outcome.js";
import { clip, countByState, counted, fitLines, listBytes } from "../text.js";
import { environment, readOnly, tool } from "../tool.js";

const rank: Record<State, number> = { running: 0, sealing: 0, paused: 1, never_started: 1, archived: 2 };

export const listEnvironments = tool({
  name: "list_environments",
  title: "List environments",
  description:
    "Lists environments, each with its state, number of forks, last use, project, lines changed since the push, and whether that work was never pulled. " +
    "It wakes none. The order is running ones first, archived ones last, " +
    "and otherwise the newest first. A long list says what it left out; narrow it with `match`.",
  input: z.strictObject({
    match: z
      .string()
      .optional()
      .describe('Only names that contain this text, in any case; or a pattern, as in "app-*".'),
  }),
  annotations: readOnly,
  action: "workspace.list",
  async run({ match = "" }, { client }) {
    const all = await client.list({ waitMs: listWaitMs });
    if (!all.length) return "There are no environments. Make one with create_environment.";
    const wanted = match.toLowerCase();
    const patterns = isPattern(wanted) ? wanted.split(",").map((text) => text.trim()) : [`*${wanted}*`];
    const found = all
      .filter(({ name }) => patterns.some((pattern) => matches(pattern, name.toLowerCase())))
      .reverse()
      .sort((a, b) => rank[a.state] - rank[b.state]);
    if (!found.length) return `No name among ${counted(all.length, "environment")} contains ${JSON.stringify(match)}.`;

    const names = new Map(all.map(({ id, name }) => [id, name]));
    const { lines, leftOut } = fitLines(found, ({ id, name, state, forks, parent_id, used_at_ms, code }) => {
      const origin = parent_id ? `, fork of ${names.get(parent_id) ?? parent_id}` : "";
      const used = used_at_ms ? `, used ${ago(used_at_ms)}` : "";
      const work = code ? `; code: ${describeCode(code)}` : "";
      return `${name} (${id}): ${state}, ${counted(forks.length, "fork")}${origin}${used}${work}`;
    });
    if (leftOut.length) {
      lines.push(`Left out: ${leftOut.length} more (${countByState(leftOut)}). Narrow the list with \`match\`.`);
    }
    return [`${counted(found.length, "environment")} (${countByState(found)}):`, ...lines].join("\n");
  },
});

const jobsShown = 15;
const ancestorsShown = 5;

export const getEnvironment = tool({
  name: "get_environment",
  title: "Show an environment",
  description:
    "Shows an environment's state, head snapshot, log position, network policy, secrets, services, recent jobs with their outcomes, snapshots and fork tree, " +
    "without waking it. Every command is a job: after an UNKNOWN from run_command, its real outcome is here.",
  input: z.strictObject({ environment }),
  annotations: readOnly,
  action: "workspace.read",
  async run({ environment }, { client }) {
    const handle = client.workspace(environment);
    const [status, { head_snapshot: head, ancestors, descendants }, jobs, services, snapshots, secrets, network] =
      await Promise.all([
        handle.status(),
        handle.lineage(),
        handle.jobs(jobsShown + 1),
        handle.services.list(),
        handle.snapshots(1000),
        client.secrets.of(environment),
        handle.network.status(),
      ]);
    const { workspace, state, log_seq, image, user, home, devcontainer } = status;
    const durability = describeDurability(status, head !== null);
    const origin =
      head?.workspace_id !== workspace.id &&
      (ancestors.find(({ id }) => id === head?.workspace_id)?.name ?? "the environment that it was forked from");
    const changed = ". The host's programs have changed since this environment was created, so versions may differ.";
    const summary = [
      `${workspace.name} (${workspace.id})`,
      `State: ${state}`,
      ...(status.recovery ? [`RECOVERED: ${describeRecovery(status, timeOf, "environment").join(" ")}`] : []),
      `Head snapshot: ${head ? `${head.id}, at log position ${head.log_seq}${origin ? ` of ${origin}` : ""}` : "none yet"}`,
      ...(durability ? [`Durability: ${durability}`] : []),
      `Log position: ${log_seq}`,
      `Image: ${image.name}${image.changed ? changed : ""}`,
      ...(image.name === "host" ? [] : [`Commands run as ${clip(user, 300)}, with HOME=${clip(home, 300)}.`]),
      ...(devcontainer
        ? [
            `Dev container: ${devcontainer.file}${devcontainer.ready ? "" : ". Its set-up has NOT finished: it still runs, or has failed. See the jobs."}`,
          ]
        : []),
      `Network: ${clip(describePolicy(network.policy), 500)}${network.ceiling.mode === "open" ? "" : `, within the server's ${clip(describePolicy(network.ceiling), 500)}`}`,
      ...section(
        "Secrets, each in the variable of its name; use a placeholder in a header as if it were the key",
        secrets.map(describeSecret),
        15,
      ),
      ...describeAncestors(ancestors),
      ...section("Services, which start again after a pause", services.map(describeService), 10),
      ...section("Jobs, newest first", jobs.map(describeJob), jobsShown),
      ...section("Snapshots, newest first", notable(snapshots).map(describeSnapshot), 12),
      `Forks: ${descendants.length || "none"}`,
    ].join("\n");
    return [summary, ...forkTree(workspace.id, descendants, listBytes - Buffer.byteLength(summary))].join("\n");
  },
});

function describeAncestors(ancestors: Lineage["ancestors"]): string[] {
  if (!ancestors.length) return [];
  const nearest = ancestors.slice(0, ancestorsShown).map(({ name }) => name);
  const more = ancestors.length - nearest.length;
  return [`Forked from: ${nearest.join(", a fork of ")}${more ? ` (${counted(more, "more ancestor")} left out)` : ""}`];
}

function section(heading: string, lines: string[], most: number): string[] {
  if (!lines.length) return [`${heading.split(",")[0]}: none`];
  return [
    `${heading}${lines.length > most ? " (more left out)" : ""}:`,
    ...lines.slice(0, most).map((line) => `  ${line}`),
  ];
}

/** Pauses and forks take snapshots too, which must not crowd out those that were asked for. */
function notable(snapshots: Snapshot[]): Snapshot[] {
  return snapshots.filter(
    ({ cause }, index) => index < 4 || index === snapshots.length - 1 || /request|command|rewind/.test(cause),
  );
}

const describeSecret = (secret: Secret) => clip(`${secret.name}: ${describeReach(secret)}`, 200);

function describeSnapshot({ id, cause, label, created_at_ms }: Snapshot): string {
  return `${id} ${timeOf(created_at_ms)} ${cause}${label ? ` ${JSON.stringify(clip(label, 80))}` : ""}`;
}
