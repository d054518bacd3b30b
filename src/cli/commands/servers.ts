import type { SavedServer, ServerConfig } from "../../contract/external.js";
import { count, duration, shellWords } from "../../contract/wording.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { exitCodes } from "../failure.js";
import { shorten } from "../text.js";
import { importCommand } from "./servers-import.js";
import { confirmReplacing, confirmTransport } from "./servers-losses.js";
import { fieldsOf, type ServerOptions, toolFilterOf, usage, withAccess, withTarget } from "./servers-options.js";

export function externalServerCommands(context: Context): Subcommand[] {
  const servers = new Subcommand("servers", {
    summary: "Manage external MCP servers",
    details: "Their tools appear beside Coppice's own, as SERVER__TOOL. For administrators.",
    examples: ["coppice servers add docs https://example.com/mcp", "coppice servers list"],
  });
  for (const command of [add, list, test, edit, toggle(true), toggle(false), remove, importCommand]) {
    servers.addCommand(command(context));
  }
  return [servers];
}

function show({ output }: Context, server: SavedServer): void {
  const { name, prefix, state, error, tool_count, left_out } = server;
  const texts = {
    up: `up, with ${count(tool_count, "tool")} named ${prefix}__…`,
    connecting: "saved, and still starting. See: coppice servers list",
    down: `saved, but down: ${error}\nCoppice keeps trying. To change it: coppice servers edit ${shellWords([name])}`,
    disabled: "disabled",
  };
  output.result({ server }, `${name} is ${texts[state]}`);
  for (const tool of left_out) output.note(`Left out ${tool}`);
}

/** Nothing, unless an option is about tools. */
async function toolChanges({ client }: Context, name: string, options: ServerOptions) {
  if (!options.onlyTools && !options.exceptTools && !options.allTools) return {};
  const saved = (await client.servers.list()).find((server) => server.name === name);
  return { tool_filter: toolFilterOf(options, saved?.tool_filter) };
}

function add(context: Context) {
  const command = new Subcommand("add", {
    summary: "Save a server, given its URL or its command",
    details: "A command runs on the server's machine, outside any workspace. Variables and headers are encrypted.",
    examples: [
      "coppice servers add files -- npx -y @modelcontextprotocol/server-filesystem /srv/docs",
      'coppice servers add docs https://example.com/mcp --header "Authorization: Bearer $TOKEN" --access everyone',
    ],
  });
  return withAccess(withTarget(command))
    .option("--replace", "replace a saved server of that name")
    .action(async (name: string, target: string[], options: ServerOptions) => {
      if (!target.length) throw usage("Give the server's URL, or `--` and its command.", "add");
      const config = {
        name,
        ...fieldsOf(target, options, context.env),
        ...(await toolChanges(context, name, options)),
      } as ServerConfig;
      if (options.replace) await confirmReplacing(context, [config]);
      const saving = () => context.client.servers.add(config, { replace: options.replace, access: options.access });
      show(context, await context.progress.during(`Connecting to ${name}`, saving));
    });
}

function edit(context: Context) {
  const command = new Subcommand("edit", {
    summary: "Change a saved server",
    details: "What you leave out is kept, down to each variable and header.",
    examples: ["coppice servers edit docs --timeout 5m", "coppice servers edit files -e LOG=debug --drop-env OLD_KEY"],
  });
  const dropped = (name: string, earlier = {}) => ({ ...earlier, [name]: null });
  return withAccess(withTarget(command))
    .option("--drop-env <name>", "forget a variable; may be repeated", dropped)
    .option("--drop-header <name>", "forget a header; may be repeated", dropped)
    .action(async (name: string, target: string[], options: ServerOptions) => {
      const changes = {
        ...fieldsOf(target, options, context.env),
        ...(await toolChanges(context, name, options)),
        access: options.access,
      };
      if (changes.transport) await confirmTransport(context, name, changes.transport);
      show(
        context,
        await context.progress.during(`Connecting to ${name}`, () => context.client.servers.edit(name, changes)),
      );
    });
}

function list({ client, output }: Context) {
  const help = { summary: "List the saved servers, and say why any is down" };
  return new Subcommand("list", { ...help, examples: ["coppice servers list"] }).action(async () => {
    const servers = await client.servers.list();
    const rows = servers.map(({ name, state, tool_count, access, transport, url, command, args }) => {
      const target = url ?? shorten(shellWords([command as string, ...args]), 80);
      return [name, state, String(tool_count), String(access), transport, target];
    });
    const heading = ["NAME", "STATE", "TOOLS", "ACCESS", "TRANSPORT", "TARGET"];
    output.list(
      { servers },
      heading,
      rows,
      "No servers. Save one with `coppice servers add` or `coppice servers import`.",
    );
    for (const { name, error } of servers) if (error) output.note(`${name} is down: ${error}`);
  });
}

function test({ client, env, output, progress }: Context) {
  const command = new Subcommand("test", {
    summary: "Connect to a server and list its tools",
    details: "With a URL or a command it saves nothing. Exits with 1 when the test fails.",
    examples: ["coppice servers test docs", "coppice servers test new -- uvx mcp-server-time"],
  });
  return withTarget(command).action(async (name: string, target: string[], options: ServerOptions) => {
    const fields = fieldsOf(target, options, env);
    if (!target.length && Object.values(fields).some(Boolean)) {
      throw usage("A saved server is tested as it was saved. Give a URL or a command with these options.", "test");
    }
    const server = target.length ? ({ name, ...fields } as ServerConfig) : name;
    const result = await progress.during(`Testing ${name}`, () => client.servers.test(server));
    const lines = result.ok
      ? [
          `${name} answered in ${duration(result.latency_ms)}, with ${count(result.tool_count, "tool")}`,
          ...result.tools,
        ]
      : [`${name} failed: ${result.error}`, result.detail];
    output.result(result, lines.filter(Boolean).join("\n  "));
    if (!result.ok) command.exitCode = exitCodes.failed;
  });
}

const toggle = (enabled: boolean) => (context: Context) => {
  const verb = enabled ? "enable" : "disable";
  const summary = enabled
    ? "Connect to a disabled server again"
    : "Stop a server and hide its tools, but keep it saved";
  return new Subcommand(verb, { summary, examples: [`coppice servers ${verb} docs`] })
    .argument("<name>", "the server")
    .action(async (name: string) => show(context, await context.client.servers.edit(name, { enabled })));
};

function remove({ client, output }: Context) {
  return new Subcommand("remove", { summary: "Stop a server and forget it", examples: ["coppice servers remove docs"] })
    .argument("<name>", "the server")
    .action(async (name: string) => {
      await client.servers.remove(name);
      output.result({ removed: name }, `Removed ${name}`);
    });
}
