import { randomUUID } from "node:crypto";
import { open, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { size } from "../../contract/wording.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { Failure } from "../failure.js";
import { counted, fileFailure, sendingFile } from "../file-transfer.js";
import { interruptible } from "../interrupt.js";

export function exportCommands(context: Context): Subcommand[] {
  return [exportCommand(context), importCommand(context)];
}

function exportCommand({ client, output, progress }: Context) {
  return new Subcommand("export", {
    summary: "Save a workspace's present files and its services as one file",
    details:
      "The workspace stays as it is: running, paused or archived. An existing file is replaced only by a whole one.",
    examples: ["coppice export app", "coppice export app - | ssh other-machine coppice import -"],
  })
    .argument("<name>", "the workspace")
    .argument("[file]", "where to write it, or - for standard output (default: NAME.coppice)")
    .action(async (name: string, given: string | undefined) => {
      if (given === "-" && process.stdout.isTTY) {
        throw new Failure("invalid_request", "An export is not text.", "Name a file, or redirect standard output.");
      }
      const file = given ?? `${name}.coppice`;
      let bytes = 0;
      await progress.during(`Exporting ${name}`, (update) =>
        interruptible(async (signal) => {
          const chunks = counted(await client.exports.export(name, { signal }), (total) => {
            bytes = total;
            update(`Exporting ${name}: ${size(total)}`);
          });
          if (file === "-") for await (const chunk of chunks) await output.write(1, chunk);
          else await save(chunks, file).catch((error) => Promise.reject(fileFailure(error, "write", file)));
        }),
      );
      if (file !== "-") output.result({ file, bytes }, `Exported ${name} to ${file} (${size(bytes)}).`);
    });
}

function importCommand({ client, output, progress }: Context) {
  return new Subcommand("import", {
    summary: "Create a workspace from an export",
    details: "Prints its name. It starts, with its services, at its first use.",
    examples: ["coppice import app.coppice", "coppice import app.coppice app-restored"],
  })
    .argument("<file>", "what `coppice export` wrote, or - for standard input")
    .argument("[name]", "the new workspace's name (default: the one that it had)")
    .option("--drop-owners", "on a server without subordinate ids, give root the files of other users")
    .action(async (file: string, name: string | undefined, { dropOwners }: { dropOwners?: boolean }) => {
      const workspace = await progress.during("Importing", (update) =>
        interruptible((signal) =>
          sendingFile(
            file,
            (total) => update(`Importing: ${size(total)}`),
            (chunks) => client.exports.import(chunks, { name, dropOwners, signal }),
          ),
        ),
      );
      output.result({ workspace: { id: workspace.id, name: workspace.name } }, workspace.name);
    });
}

async function save(chunks: AsyncIterable<Uint8Array>, file: string): Promise<void> {
  // A rename would replace a device or a pipe.
  if ((await stat(file).catch(() => undefined))?.isFile() === false) return writeFile(file, chunks);
  const unfinished = join(dirname(file), `.coppice-${randomUUID()}`);
  const handle = await open(unfinished, "wx", 0o600);
  try {
    await writeFile(handle, chunks)
      .then(() => handle.sync())
      .finally(() => handle.close());
    await rename(unfinished, file);
  } finally {
    await rm(unfinished, { force: true });
  }
}
