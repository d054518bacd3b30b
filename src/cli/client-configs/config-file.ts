import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname, resolve } from "node:path";
import { ConfigProblem } from "../../contract/jsonc.js";
import { readAtMost } from "../whole-input.js";

/** Claude Code keeps its history in its config, which grows to many megabytes. */
const maxMiB = 64;

/** A config's text, with its BOM if it has one. */
export async function readConfig(source: AsyncIterable<Buffer>): Promise<string> {
  const bytes = await readAtMost(source, maxMiB * 2 ** 20);
  if (!bytes) throw new ConfigProblem(`It is larger than ${maxMiB} MiB.`);
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new ConfigProblem("It is not saved as UTF-8.");
  }
}

/** Replaces a config in one step, keeping its mode, its owner and the links to it. A missing file counts as empty. */
export async function editConfig<Edit extends { text: string }>(file: string, edit: (text: string) => Edit) {
  const stat = () => fs.statSync(file, { throwIfNoEntry: false });
  const before = stat();
  if (before && !before.isFile()) throw new ConfigProblem("It is not a regular file.");
  const text = before ? await readConfig(fs.createReadStream(file)) : "";
  const result = edit(text);
  if (result.text === text) return result;

  // A rename needs no permission on the file itself.
  if (before) fs.accessSync(file, fs.constants.W_OK);
  const target = linkTarget(file);
  const draft = `${target}.${randomUUID()}.tmp`;
  fs.mkdirSync(dirname(target), { recursive: true });
  try {
    fs.writeFileSync(draft, result.text, { mode: 0o600, flag: "wx", flush: true });
    if (before) {
      fs.chownSync(draft, before.uid, before.gid);
      fs.chmodSync(draft, before.mode);
    }
    if (stat()?.ctimeMs !== before?.ctimeMs) throw new ConfigProblem("Another program has just written it.");
    fs.renameSync(draft, target);
  } finally {
    fs.rmSync(draft, { force: true });
  }
  return result;
}

/** Unlike `realpath`, this follows a link to a file that does not exist yet. */
function linkTarget(path: string): string {
  if (!fs.lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) return path;
  return linkTarget(resolve(fs.realpathSync(dirname(path)), fs.readlinkSync(path)));
}
