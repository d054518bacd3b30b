import { createHash } from "node:crypto";
import { readdir, readFile, realpath } from "node:fs/promises";
import { join, relative } from "node:path";
import { usualPlaces } from "../../contract/devcontainer-places.js";
import { Refusal, refusal } from "../../contract/errors.js";
import type { Client } from "../client.js";
import { type CreateOptions, setUpNew } from "../create.js";
import type { Workspace } from "../workspace.js";
import { locate, type TreeOptions } from "./locate.js";
import { type PushOptions, type PushResult, pushTree } from "./push.js";

export interface CreateFromTreeOptions
  extends Omit<CreateOptions, "repo" | "ref" | "code">,
    TreeOptions,
    Pick<PushOptions, "include"> {
  /** Called once the workspace exists, which it then does whatever fails. */
  onCreated?: ((workspace: Workspace) => void) | undefined;
}

/** Creates a workspace, pushes a working tree to it, and follows the tree's devcontainer.json. */
export async function createFromTree(
  client: Client,
  given: CreateFromTreeOptions = {},
): Promise<{ workspace: Workspace; push: PushResult | undefined }> {
  let options: CreateOptions = given;
  let made: Workspace | undefined;
  let hasFile = false;
  const create = async ({ root, identify }: { root: string; identify(): Promise<string> }) => {
    hasFile = !given.template && (await checkDevcontainer(root, given.devcontainer)) !== undefined;
    const isCached = hasFile && given.cache !== false;
    const source = isCached
      ? createHash("sha256")
          .update(await identify())
          .digest("hex")
      : undefined;
    options = { ...given, code: { folder: root, source } };
    made = await client.create(options);
    given.onCreated?.(made);
    return made;
  };
  const { dir, roots, include, signal } = given;
  const onProgress = (message: string) => given.onProgress?.({ message });
  const push = await pushTree(create, { dir, roots, include, signal, onProgress }).catch((error) => {
    // It has these very files already, and lacks only what has been fetched since.
    if (made?.lastSetup?.cached && error instanceof Refusal && error.code === "program_missing") return undefined;
    throw error;
  });
  const workspace = made as Workspace;
  await setUpNew(workspace, options);
  if (hasFile && !workspace.lastSetup?.devcontainer)
    workspace.lastSetup?.notes.push(
      "The devcontainer.json was not followed, since git ignores it. Include it: `--include .devcontainer`.",
    );
  return { workspace, push };
}

/** The `localEnv` variables that a tree's dev container asks for. It gets only those that are then passed by name. */
export async function wantedLocalEnv(options: CreateFromTreeOptions): Promise<string[]> {
  if (options.template) return [];
  const { dir, top } = await locate(options);
  return (await checkDevcontainer(top ?? dir, options.devcontainer)) ?? [];
}

/** Refuses a broken file before there is a workspace. Resolves to the variables that it asks for, if there is a file. */
async function checkDevcontainer(root: string, choice: CreateOptions["devcontainer"]): Promise<string[] | undefined> {
  if (choice === false) return undefined;
  const read = async (file: string) => {
    const real = await realpath(join(root, file)).catch(() => undefined);
    const bytes = real && !relative(root, real).startsWith("..") && (await readFile(real).catch(() => undefined));
    return bytes ? [{ file, bytes }] : [];
  };
  const readAll = async (files: string[]) => (await Promise.all(files.map(read))).flat();
  const folders = await readdir(join(root, ".devcontainer")).catch(() => []);
  const inFolders = await readAll(folders.map((folder) => `.devcontainer/${folder}/devcontainer.json`));
  const [found] =
    typeof choice === "string"
      ? await read(choice)
      : [...(await readAll(usualPlaces)), ...(inFolders.length > 1 ? [] : inFolders)];
  if (!found && typeof choice === "string")
    throw refusal("invalid_devcontainer", { detail: `${root} has no file ${choice}.` });
  if (!found) return undefined;
  const { localEnvNames, parseDevcontainer } = await import("../../contract/devcontainer.js");
  return localEnvNames(parseDevcontainer(found.bytes, found.file));
}
