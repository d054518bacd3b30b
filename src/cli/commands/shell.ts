import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { exitCodes, Failure } from "../failure.js";
import { exitCodeOf } from "../outcome.js";

const endOfInput = "\x04";
const endRepeatMs = 500;

export function shellCommands({ client, output }: Context): Subcommand[] {
  const command = new Subcommand("shell", {
    summary: "Open a shell in a workspace",
    details: "It wakes a paused workspace, and exits with the shell's code. Closing it hangs up, as ssh does.",
    examples: ["coppice shell app", "coppice shell app --mcp"],
  });
  command.failureCode = exitCodes.coppiceFailed;
  command.option("--mcp", "set COPPICE_MCP_URL and COPPICE_MCP_TOKEN, for an agent that you start in it");
  command.argument("<name>", "the workspace").action(async (name: string, { mcp }: { mcp?: boolean }) => {
    const { stdin, stdout } = process;
    const size = () => ({ cols: stdout.columns || 80, rows: stdout.rows || 24 });
    const terminal = await client.terminal(name, {
      ...size(),
      mcp,
      onOutput: (data) => output.write(output.json ? 2 : 1, data),
    });
    if (stdin.isTTY) stdin.setRawMode(true);
    stdout.on("resize", () => terminal.resize(size()));

    const type = async () => {
      for await (const data of stdin) await terminal.write(data);
      // A terminal has no end of file, only a key for it, which is lost if it comes while the shell changes modes.
      setInterval(() => terminal.write(endOfInput), endRepeatMs).unref();
    };
    type().catch(() => {});
    const end = await terminal.ended;
    if (stdin.isTTY) stdin.setRawMode(false);
    stdin.destroy();

    if (!end) {
      const remedy = "The workspace and its files are unharmed. Open another shell.";
      throw new Failure("connection_failed", "The terminal's connection ended, or its credential did.", remedy);
    }
    output.result(end, "");
    command.exitCode = exitCodeOf({ ...end, timed_out: false });
  });
  return [command];
}
