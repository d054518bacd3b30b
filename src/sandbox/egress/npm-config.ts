import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import ini from "ini";
import type { Environment } from "../../contract/settings.js";
import { readText } from "./host-files.js";

/** Each setting as a list, which for most has one item. */
export type NpmConfig = Map<string, string[]>;

/** npm's settings outside any project: its variables, then the user's file, the global one and the built-in one. */
export function readNpmConfig(env: Environment): NpmConfig {
  const read = (path: string) => parseNpmrc(readText(path) ?? "", env);
  const pathIn = (config: NpmConfig, key: string) => {
    const path = config.get(key)?.[0];
    return path && npmPath(path, env);
  };
  const nodePrefix = dirname(dirname(process.execPath));
  const variables = layer(variableEntries(env), env);
  const builtIn = read(join(npmDirectory(env) ?? join(nodePrefix, "lib/node_modules/npm"), "npmrc"));
  const user = read(pathIn(new Map([...builtIn, ...variables]), "userconfig") ?? npmPath("~/.npmrc", env));
  const soFar = new Map([...builtIn, ...user, ...variables]);
  const prefix = pathIn(soFar, "prefix") ?? (env.PREFIX || join(env.DESTDIR ?? "", nodePrefix));
  const global = read(pathIn(soFar, "globalconfig") ?? join(prefix, "etc/npmrc"));
  return new Map([...builtIn, ...global, ...user, ...variables]);
}

export const parseNpmrc = (text: string, env: Environment) => layer(Object.entries(ini.parse(text)), env);

export function npmPath(path: string, env: Environment): string {
  return path.startsWith("~/") ? resolve(env.HOME || homedir(), path.slice(2)) : resolve(path);
}

function npmDirectory(env: Environment): string | undefined {
  const candidates = (env.PATH ?? "").split(delimiter).map((directory) => join(directory, "npm"));
  const program = candidates.filter((path) => existsSync(path)).map((path) => realpathSync(path))[0];
  return program?.endsWith("/bin/npm-cli.js") ? dirname(dirname(program)) : undefined;
}

function variableEntries(env: Environment): Array<[string, unknown]> {
  return Object.entries(env).flatMap(([name, value]) => {
    const key = /^npm_config_(.+)/i.exec(name)?.[1];
    return key && value ? [[key.replace(/(?!^)_/g, "-").toLowerCase(), value] as [string, unknown]] : [];
  });
}

/** A setting of `false` or `null` is an empty list: it hides those of lower layers. */
function layer(entries: Array<[string, unknown]>, env: Environment): NpmConfig {
  const isText = (item: unknown): item is string => typeof item === "string" && !/^(false|null|)$/.test(item);
  return new Map(
    entries.map(([key, value]) => {
      const items = [value].flat().filter(isText);
      return [expand(key, env), items.map((item) => expand(item.trim(), env))];
    }),
  );
}

/** An unset variable stays as written, unless its name ends in a question mark. */
function expand(text: string, env: Environment): string {
  return text.replace(/(?<!\\)\$\{([^${}?]+)(\?)?\}/g, (whole, name, optional) => env[name] ?? (optional ? "" : whole));
}
