import { Argument } from "commander";
import { describePolicy, droppedFrom, networkModes } from "../../contract/network-terms.js";
import { ago, shellWords, size } from "../../contract/wording.js";
import type { NetworkPolicy, NetworkStatus, Workspace } from "../../sdk/index.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { table } from "../text.js";

export function networkCommands(context: Context): Subcommand[] {
  const network = new Subcommand("network", {
    summary: "Limit where workspaces connect, and see where they have",
    examples: ["coppice network set app allowlist --registries github.com", "coppice network log app"],
  });
  for (const command of [show(context), set(context), allow(context), log(context), ceiling(context)])
    network.addCommand(command);
  return [network];
}

type Mode = NetworkPolicy["mode"];
type Options = { registries?: boolean };

const withHosts = (command: Subcommand) =>
  command.argument("[hosts...]", "HOST, HOST:PORT or *.DOMAIN").option("--registries", "also the package registries");

const several = "the workspace; or several, as in 'app*'";

async function report(
  { client, output }: Context,
  name: string,
  work: (workspace: Workspace) => Promise<NetworkStatus>,
) {
  const results = await Promise.all(
    (await client.match(name)).map(async (each) => ({ workspace: each.name, ...(await work(each)) })),
  );
  const [first] = results;
  output.result(
    results.length === 1 ? first : { results },
    table(results.map(({ workspace, policy }) => [workspace, describePolicy(policy)])),
  );
  if (first && first.ceiling.mode !== "open")
    output.note(`A host must also pass the server's ceiling: ${describePolicy(first.ceiling)}`);
}

/** The server keeps no earlier list, so the person is given it whole. */
function noteDropped({ output }: Context, command: string[], before: NetworkPolicy, after: NetworkPolicy): void {
  const dropped = droppedFrom(before, after);
  if (!dropped) return;
  const list = [...(before.registries ? ["--registries"] : []), ...before.hosts];
  const undo = shellWords(["coppice", "network", ...command, "allowlist", ...list]);
  output.note(`No longer on the allowlist: ${dropped}. To bring the list back: ${undo}`);
}

function show(context: Context) {
  return new Subcommand("show", { summary: "Show a workspace's policy", examples: ["coppice network show app"] })
    .argument("<name>", several)
    .action((name: string) => report(context, name, ({ network }) => network.status()));
}

function set(context: Context) {
  const command = new Subcommand("set", {
    summary: "Set a workspace's policy",
    details:
      "It replaces the whole policy, list and all, and holds at once. Later forks inherit it; for those that exist, use a pattern.",
    examples: [
      "coppice network set app allowlist --registries github.com '*.githubusercontent.com'",
      "coppice network set 'app*' none",
    ],
  });
  return withHosts(
    command.argument("<name>", several).addArgument(new Argument("<mode>").choices(networkModes)),
  ).action((name: string, mode: Mode, hosts: string[], { registries }: Options) =>
    report(context, name, async (workspace) => {
      const { policy: before } = await workspace.network.status();
      const status = await workspace.network.set({ mode, hosts, registries });
      noteDropped(context, ["set", workspace.name], before, status.policy);
      return status;
    }),
  );
}

function allow(context: Context) {
  const command = new Subcommand("allow", {
    summary: "Add hosts to a workspace's allowlist",
    examples: ["coppice network allow app example.com"],
  });
  return withHosts(command.argument("<name>", several)).action(
    (name: string, hosts: string[], { registries }: Options) =>
      report(context, name, ({ network }) => network.allow({ hosts, registries })),
  );
}

function log({ client, output }: Context) {
  return new Subcommand("log", {
    summary: "List a workspace's destinations, the latest first",
    examples: ["coppice network log app"],
  })
    .argument("<name>", "the workspace")
    .action(async (name: string) => {
      const entries = await client.workspace(name).network.log();
      const rows = entries.map((entry) => [
        entry.port ? `${entry.host}:${entry.port}` : `${entry.host} (look-up)`,
        entry.verdict,
        String(entry.connections),
        size(entry.sent_bytes),
        size(entry.received_bytes),
        entry.secrets.join(", ") || "-",
        ago(entry.last_at_ms),
      ]);
      output.list(
        { entries },
        ["HOST", "VERDICT", "TIMES", "SENT", "RECEIVED", "SECRETS", "LAST"],
        rows,
        `${name} has connected to nothing.`,
      );
    });
}

function ceiling(context: Context) {
  const { client, output } = context;
  const command = new Subcommand("ceiling", {
    summary: "Show or set the most that any workspace may reach",
    details: "Only an administrator can set it.",
    examples: ["coppice network ceiling", "coppice network ceiling allowlist --registries '*.example.com'"],
  });
  return withHosts(command.addArgument(new Argument("[mode]").choices(networkModes))).action(
    async (mode: Mode | undefined, hosts: string[], { registries }: Options) => {
      const before = await client.networkCeiling();
      const policy = mode ? await client.networkCeiling({ mode, hosts, registries }) : before;
      noteDropped(context, ["ceiling"], before, policy);
      output.result({ ceiling: policy }, describePolicy(policy));
    },
  );
}
