import { size } from "../../contract/wording.js";
import { type Copied, copy, isDirectory, type Location } from "../../sdk/copy.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { exitCodes, Failure } from "../failure.js";
import { interruptible } from "../interrupt.js";
import { oneLine } from "../text.js";

export function fileCommands(context: Context): Subcommand[] {
  return [cp(context)];
}

function cp(context: Context) {
  const { output } = context;
  const command = new Subcommand("cp", {
    summary: "Copy files and directories to, from or between workspaces",
    details:
      "A workspace's path is NAME:PATH, relative to $HOME/work if that exists, or else to $HOME. Write a local path " +
      "with a colon as ./a:b, and - for standard input or output. As with cp, a copy goes into a target that is a " +
      "directory, and DIR/. stands for a directory's contents. A copy that is cut short changes nothing.",
    examples: ["coppice cp .env app:", "coppice cp app:dist ./out", "coppice cp app-1:build.log -"],
  });
  return command
    .usage("[options] <source...> <target>")
    .argument("<paths...>", "what to copy, and last, where to")
    .action(async (paths: string[]) => {
      const sources = paths.map((text) => locate(context, text));
      const to = sources.pop() as Location;
      if (sources.length === 0) command.error("Give a source and a target.");
      if (!to.workspace && sources.some((from) => !from.workspace)) {
        command.error("The source or the target must be in a workspace, as NAME:PATH.");
      }
      if (sources.length > 1 && !isStandard(to) && !(await isDirectory(to))) {
        throw new Failure("not_a_directory", `${paths.at(-1)} is no directory.`, "Several sources need one as target.");
      }
      try {
        if (isStandard(to)) return await print(context, sources);
        const copies: Copied[] = [];
        for (const from of sources) copies.push(await copyOne(context, from, to));
        const prefix = to.workspace ? `${to.workspace.name}:` : "";
        const lines = copies.map(({ path, bytes }) => `Copied ${size(bytes)} to ${prefix}${oneLine(path)}`);
        output.result({ copies }, lines.join("\n"));
        const skipped = copies.flatMap((each) => each.skipped).map(oneLine);
        if (skipped.length) output.note(`Left out, as no file, directory or symlink: ${skipped.join(", ")}`);
      } catch (error) {
        const { name, code, syscall, message } = error as NodeJS.ErrnoException;
        if (name === "AbortError") command.exitCode = exitCodes.interrupted;
        else if (code === "EPIPE") command.exitCode = exitCodes.brokenPipe;
        else if (syscall) throw new Failure("local_file_failed", `On this machine: ${message}`);
        else throw error;
      }
    });
}

function locate({ client }: Context, text: string): Location {
  const [, name, path] = /^([a-z\d][\w.-]*):(.*)$/is.exec(text) ?? [];
  const isDrive = process.platform === "win32" && name?.length === 1;
  return name && !isDrive ? { workspace: client.workspace(name), path: path || "." } : { path: text };
}

const isStandard = ({ workspace, path }: Location) => !workspace && path === "-";

async function print({ output }: Context, sources: Location[]): Promise<void> {
  for (const { workspace, path } of sources) {
    for await (const chunk of workspace?.files.download(path) ?? []) await output.write(1, chunk);
  }
}

async function copyOne({ progress }: Context, from: Location, to: Location): Promise<Copied> {
  if (isStandard(from) && to.workspace) {
    // A refusal may come while the input is still open.
    const { path, bytes } = await to.workspace.files
      .write(to.path, process.stdin)
      .finally(() => process.stdin.destroy());
    return { path, type: "file", bytes, skipped: [] };
  }
  const label = `Copying ${from.path}`;
  return progress.during(label, (update) => {
    const onProgress = (bytes: number, total?: number) =>
      update(`${size(bytes)}${total ? ` of ${size(total)}` : ""}: ${label}`);
    return interruptible((signal) => copy(from, to, { signal, onProgress }));
  });
}
