// From a devcontainer.json and its image's label to what a workspace does. Nothing here has an effect.

import { createHash } from "node:crypto";
import { posix } from "node:path";
import { textStart } from "../../contract/cut.js";
import { type Command, Devcontainer, isLocalEnv, portOf, substitute } from "../../contract/devcontainer.js";
import { refusal } from "../../contract/errors.js";
import { imageLimits } from "../../contract/image-refusals.js";
import type { Stage } from "../images/profile.js";

/** What the file's variables stand for on the user's side. */
export interface Local {
  env: Record<string, string>;
  folder: string;
}

/** The entries of an image's `devcontainer.metadata` label, less any that make no sense. */
export function labelEntries(label: string | null): Devcontainer[] {
  try {
    return [JSON.parse(label ?? "[]")]
      .flat()
      .slice(0, 90)
      .flatMap((entry): Devcontainer[] => {
        const { data } = Devcontainer.safeParse(entry);
        return data ? [data] : [];
      });
  } catch {
    return [];
  }
}

/** Replaces the variables in a value. Only with `container` are those of the container known. */
export function expander(config: Devcontainer, local: Local, container?: Record<string, string | null>) {
  const known: Record<string, string> = {
    localWorkspaceFolder: local.folder,
    localWorkspaceFolderBasename: local.folder.split(/[\\/]/).findLast(Boolean) ?? "work",
    devcontainerId: createHash("sha256").update(local.folder).digest("hex").slice(0, 32),
  };
  const own = (table: Record<string, string | null>, name: string) => (Object.hasOwn(table, name) ? table[name] : null);
  const lookUp = (name: string, argument: string, otherwise: string) => {
    if (isLocalEnv(name)) return own(local.env, argument) ?? otherwise;
    if (name === "containerEnv") return container && (own(container, argument) ?? otherwise);
    return own(known, name) ?? undefined;
  };
  let left = imageLimits.substitutedLength;
  const expand = (text: string) =>
    substitute(text, (...variable) => {
      const value = lookUp(...variable);
      left -= value?.length ?? 0;
      if (left >= 0) return value;
      const detail = `The dev container's variables stand for over ${imageLimits.substitutedLength} characters in all.`;
      throw refusal("invalid_devcontainer", { detail });
    });

  // Docker would mount the code at `mountPoint`, which here is a link to it.
  const usual = `/workspaces/${known.localWorkspaceFolderBasename}`;
  const target = /(?:^|,)(?:target|destination|dst)=([^,]+)/.exec(
    typeof config.workspaceMount === "string" ? config.workspaceMount : "",
  )?.[1];
  const mounted = posix.resolve("/", target ? expand(target) : usual);
  const folder = posix.resolve(mounted, expand(config.workspaceFolder ?? ""));
  const mountPoint = `${folder}/`.startsWith(`${mounted}/`) ? mounted : folder;
  Object.assign(known, { containerWorkspaceFolder: folder, containerWorkspaceFolderBasename: posix.basename(folder) });
  return { expand, folder, mountPoint };
}

export function userIn(entries: Devcontainer[], expand: (text: string) => string): string | undefined {
  const last = (key: "remoteUser" | "containerUser") => expand(entries.findLast((entry) => entry[key])?.[key] ?? "");
  return last("remoteUser") || last("containerUser") || undefined;
}

const creating = ["onCreateCommand", "updateContentCommand", "postCreateCommand"] as const;

/**
 * Merges as the specification does: the last value of a variable wins, and commands and ports add up.
 * @param label the entries that come before the file.
 * @param own the image's variables.
 * @param implied those that a command has though the image does not set them, such as HOME.
 */
export function recipeOf(
  label: Devcontainer[],
  config: Devcontainer,
  local: Local,
  own: Record<string, string | null>,
  implied: Record<string, string>,
) {
  const entries = [...label, config];
  const variables = (key: "containerEnv" | "remoteEnv", { expand }: ReturnType<typeof expander>) =>
    Object.fromEntries(
      entries
        .flatMap((entry) => Object.entries(entry[key] ?? {}))
        .map(([name, value]) => [name, value === null ? null : expand(String(value))]),
    );
  const containerEnv = { ...own, ...variables("containerEnv", expander(config, local, { ...implied, ...own })) };
  const inside = expander(config, local, { ...implied, ...containerEnv });
  const stages = (key: (typeof creating)[number] | "postStartCommand" | "postAttachCommand") =>
    entries.map((entry) => stageOf(key, entry[key], inside.expand)).filter((stage) => stage.length > 0);

  const forwarded = entries.flatMap((entry) => entry.forwardPorts ?? []);
  const isOwn = (port: string | number) => /^(localhost:|127\.0\.0\.1:)?\d+$/.test(String(port));
  return {
    env: { ...containerEnv, ...variables("remoteEnv", inside) },
    create: creating.flatMap(stages),
    start: stages("postStartCommand"),
    attach: stages("postAttachCommand"),
    ports: [...new Set(forwarded.filter(isOwn).map(portOf))].slice(0, 100),
    otherHosts: forwarded.filter((port) => !isOwn(port)).map(String),
  };
}

function stageOf(key: string, command: Command, expand: (text: string) => string): Stage {
  const isParallel = typeof command === "object" && command !== null && !Array.isArray(command);
  const lines = isParallel ? Object.entries(command) : [["", command ?? ""] as const];
  return lines
    .filter(([, line]) => line.length > 0)
    .map(([name, line]) => ({
      label: name ? `${key} (${textStart(name, 80)})` : key,
      argv: typeof line === "string" ? ["/bin/sh", "-c", expand(line)] : line.map(expand),
    }));
}
