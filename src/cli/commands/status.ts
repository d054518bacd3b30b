import { describeLines, listWaitMs } from "../../contract/code-wording.js";
import { Refusal } from "../../contract/errors.js";
import { describeDurability, describeRecovery } from "../../contract/fleet-wording.js";
import { ago, count, size, timeOf } from "../../contract/wording.js";
import type { State, Workspace, WorkspaceSummary } from "../../sdk/index.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { several } from "../each.js";
import { describeEstop, limitRows } from "../plan-text.js";
import { shorten, table } from "../text.js";

export function statusCommands(context: Context): Subcommand[] {
  return [list(context), status(context)];
}

const stateName = (state: State) => state.replace("_", " ");

function list({ client, output }: Context) {
  return new Subcommand("list", {
    summary: "List workspaces, oldest first",
    details:
      "LINES are those changed since the push, and PULLED says whether that work has come home. " +
      "A ~ marks what may have changed since it was read. It wakes no workspace.",
    examples: ["coppice list --all", "coppice list 'idea-*'"],
  })
    .argument("[name]", `${several} (default: all)`)
    .option("--all", "include archived ones")
    .action(async (match: string | undefined, { all }: { all?: boolean }) => {
      const known = await client.list({ match, waitMs: listWaitMs });
      const workspaces = known.filter(({ state }) => all || state !== "archived");
      const names = new Map(known.map(({ id, name }) => [id, name]));
      const rows = workspaces.map(({ id, name, state, parent_id, forks, disk, code, used_at_ms }) => [
        name,
        stateName(state),
        ...codeCells(code),
        used_at_ms ? ago(used_at_ms) : "never",
        parent_id ? (names.get(parent_id) ?? parent_id) : "-",
        String(forks.length),
        disk ? size(disk.own_bytes) : "-",
        id,
      ]);
      const heading = ["NAME", "STATE", "PROJECT", "LINES", "PULLED", "USED", "FORK OF", "FORKS", "DISK", "ID"];
      output.list({ workspaces }, heading, rows, "No workspaces. Make one: coppice create NAME");
      if (workspaces.some(({ code }) => code?.current === false))
        output.note("~ It may have changed since it was read.");
      if (known.length > rows.length) output.note(`${known.length - rows.length} archived, which --all shows.`);
    });
}

function codeCells(code: WorkspaceSummary["code"]): string[] {
  if (!code) return ["-", "-", "-"];
  const mark = code.current ? "" : "~";
  const pulled = code.unpulled ? "no" : code.files > 0 ? "yes" : "-";
  return [shorten(code.project ?? "-", 30), mark + describeLines(code), mark + pulled];
}

function status(context: Context) {
  return new Subcommand("status", {
    summary: "Show a workspace, or the server",
    details: "It wakes no workspace.",
    examples: ["coppice status app", "coppice status"],
  })
    .argument("[name]", "the workspace; the server when left out")
    .action((name: string | undefined) => (name === undefined ? showServer(context) : showWorkspace(context, name)));
}

async function showServer({ client, output }: Context) {
  const [server, plan, estop, all] = await Promise.all([
    client.info(),
    client.plans.get(),
    client.plans.estop(),
    client.list(),
  ]);
  const { balance, limits } = plan;
  const live = all.filter(({ state }) => state !== "archived");
  const running = live.filter(({ state }) => state === "running" || state === "sealing").length;
  const minutes = (millicredits: number) => (millicredits / 1000).toFixed(1);
  const left = balance.unlimited ? "no cap" : `${minutes(balance.balance_millicredits)} left`;
  output.result(
    { server, balance, limits, estop, workspaces: { running, live: live.length, archived: all.length - live.length } },
    table([
      ["Server", server.url],
      ["Version", server.version],
      [server.fleet ? "Fleet" : "Node", server.node],
      ["Account", `${plan.name} (${server.user_id})`],
      ["Workspaces", `${live.length}, with ${running} running`],
      ["Minutes", `${minutes(balance.used_millicredits)} used, ${left}`],
      ...field(
        "Limits",
        limitRows(plan).flatMap(({ word, isSet, limit, used }) =>
          isSet ? `${word}: ${used ? `${used} of ` : ""}${limit}` : [],
        ),
      ),
      ...(estop.engaged ? [["Emergency stop", describeEstop(estop)]] : []),
      ...field("Limitations", server.limitations),
    ]),
  );
}

async function showWorkspace({ client, output }: Context, name: string) {
  const workspace = client.workspace(name);
  const status = await workspace.status();
  const { state, lease, log_seq, image, disk, user, home, devcontainer, backup, backup_failure: failed } = status;
  const [lineage, links] = await Promise.all([workspace.lineage(), state === "archived" ? [] : linksOf(workspace)]);
  const { head_snapshot: head, ancestors, forks, descendants } = lineage;
  // A fork starts on a snapshot in its parent's log, and the parent may be deleted, or beyond a key's scope.
  const headLog =
    head?.workspace_id === status.workspace.id
      ? log_seq
      : (ancestors.find(({ id }) => id === head?.workspace_id)?.name ?? "the workspace that it was forked from");
  const deeper = descendants.length - forks.length;
  const changed = image.changed ? "; the host's programs have changed since this workspace was created" : "";
  const durability = describeDurability(status, head !== null);
  output.result(
    { ...status, ...lineage, port_shares: links },
    table([
      ["Workspace", `${status.workspace.name} (${status.workspace.id})`],
      ["State", stateName(state)],
      ["Lease", lease ? `on ${lease.node}, fencing token ${lease.fencing_token}` : "none"],
      ["Head snapshot", head ? `${head.id}, at event ${head.log_seq} of ${headLog}` : "none"],
      ...(durability ? [["Durability", durability]] : []),
      ...(status.recovery ? field("Recovery", describeRecovery(status, timeOf)) : []),
      ["Disk", disk ? `${size(disk.own_bytes)} of its own, ${size(disk.shared_bytes)} shared` : "not measured yet"],
      ["Image", image.name === "host" ? `host${changed}` : `${image.name}, ${image.fingerprint}`],
      ...(image.name === "host" ? [] : [["User", `${user}, at home in ${home}`]]),
      ...(devcontainer
        ? [["Dev container", `${devcontainer.file}${devcontainer.ready ? "" : "; its set-up has not finished"}`]]
        : []),
      ...(backup
        ? [["Backup", `${ago(backup.at_ms)}, ${backup.has_head ? "with" : "without"} the head snapshot`]]
        : []),
      ...(failed
        ? [["BACKUP FAILED", `${ago(failed.at_ms)} (${failed.error}). An administrator's \`coppice backup\` says why.`]]
        : []),
      ["Fork of", ancestors.map((ancestor) => ancestor.name).join(", a fork of ") || "none"],
      ...field("Forks", [
        ...forks.map((fork) => `${fork.name} (${stateName(fork.state)})`),
        ...(deeper > 0 ? [`and ${count(deeper, "fork")} of those`] : []),
      ]),
      ...field("Links", links?.map(({ port, url }) => `${port} at ${url}`) ?? ["shown only to the owner role"]),
    ]),
  );
}

/** Null for a role that may not list them. */
function linksOf(workspace: Workspace) {
  return workspace.ports().catch((error) => {
    if (error instanceof Refusal && error.code === "not_owner") return null;
    throw error;
  });
}

function field(label: string, values: string[]): string[][] {
  return (values.length ? values : ["none"]).map((value, index) => [index === 0 ? label : "", value]);
}
