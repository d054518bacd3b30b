// What dist/coppice.js and the two helpers beside it hold. Node 20 compiles a module anew at each start, which is most
// of a short command's time. So the program is built as plain scripts, in chunks/, and V8's bytecode is kept for them.
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { Script } from "node:vm";

/** The build puts the first chunk's name here. */
declare const ENTRY: string;

const url = pathToFileURL(__filename).href;
const chunks = `${__dirname}/chunks/`;
/** A chunk's name holds a hash of its text, so bytecode cannot go stale. */
const common = `${__dirname}/bytecode/${process.version}-${process.arch}/`;
/** Bytecode holds only the functions that had run when it was saved, so the most frequent commands keep their own. */
const bytecode = /^(list|status|run|mcp)$/.test(process.argv[2] ?? "") ? `${common}${process.argv[2]}/` : common;

/** A script's value: by name, its own chunk and any that always load with it. */
type Chunks = Record<string, (module: object, now: typeof load, later: typeof loadLater, url: string) => void>;

const compiled: Chunks = {};
const loaded = new Map<string, { exports: unknown }>();
const unsaved = new Map<string, Script>();

function load(name: string): unknown {
  if (!name.startsWith("./")) return require(name);
  let module = loaded.get(name);
  if (!module) {
    module = { exports: {} };
    loaded.set(name, module);
    if (!compiled[name]) Object.assign(compiled, compile(name.slice(2)).runInThisContext());
    compiled[name]?.(module, load, loadLater, url);
  }
  return module.exports;
}

/** A built-in module that is loaded when one of its exports is first used. Most commands use few of them. */
function loadLater(name: string): object {
  const get = (_: object, key: string) => Object.setPrototypeOf(exports, require(name))[key];
  const exports: object = Object.create(new Proxy({}, { get }));
  return exports;
}

function compile(name: string) {
  const dir = [bytecode, common].find((each) => existsSync(each + name));
  const cachedData = dir === undefined ? undefined : readFileSync(dir + name);
  const filename = chunks + name;
  const script = new Script(readFileSync(filename, "utf8"), { filename, ...(cachedData && { cachedData }) });
  if (dir !== bytecode && unsaved.set(name, script).size === 1) {
    // Not at once: V8 compiles a function at its first call.
    setTimeout(save, 5000).unref();
    process.once("exit", save);
  }
  return script;
}

function save(): void {
  process.off("exit", save);
  try {
    mkdirSync(bytecode, { recursive: true, mode: 0o755 });
    for (const [name, script] of unsaved) {
      const draft = `${bytecode + name}.${process.pid}.${process.hrtime.bigint()}`;
      writeFileSync(draft, script.createCachedData(), { mode: 0o644 });
      renameSync(draft, bytecode + name);
    }
  } catch {
    // Someone who may not write to the installation only starts more slowly.
  }
  unsaved.clear();
}

load(ENTRY);
