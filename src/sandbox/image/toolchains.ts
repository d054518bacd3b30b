import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";

/** Toolchains keep their layout under this directory of the guest, so relative links and rpaths hold. */
export const toolchainRoot = "/opt/host";

export interface Toolchains {
  /** Host files and directories, to be mounted read-only. */
  mounts: { source: string; target: string }[];
  links: Record<string, string>;
  /** Directories for the guest's PATH, the first to win. */
  path: string[];
  /** Where the guest's npm has its global packages and config. */
  nodePrefix: string;
}

const inImage = (path: string) => /^\/(usr|bin|sbin|lib(32|64|x32)?)\//.test(path);

/** Version managers' installs, newest first. */
function versions(dir: string): string[] {
  if (!existsSync(dir)) return [];
  return readdirSync(dir, { withFileTypes: true })
    .filter((entry) => entry.isDirectory() && !entry.name.startsWith("."))
    .map((entry) => entry.name)
    .sort((a, b) => b.localeCompare(a, "en", { numeric: true }))
    .map((name) => join(dir, name));
}

function defaultRust(rustup: string): string | undefined {
  const settings = join(rustup, "settings.toml");
  const name = existsSync(settings) && /^default_toolchain\s*=\s*"(.+)"/m.exec(readFileSync(settings, "utf8"))?.[1];
  const all = versions(join(rustup, "toolchains"));
  return all.find((dir) => name && basename(dir).startsWith(name)) ?? all[0];
}

/** The server's own Node, and one version of each tool from nvm, mise, rustup and uv. Nothing else of a home. */
export function findToolchains(env: NodeJS.ProcessEnv, node = process.execPath): Toolchains {
  const nodePrefix = dirname(dirname(node));
  const found: Toolchains = { mounts: [], links: {}, path: [], nodePrefix };
  const add = (source: string, target = toolchainRoot + source) => {
    const covered = found.mounts.some((mount) => `${target}/`.startsWith(`${mount.target}/`));
    if (!covered && existsSync(source)) found.mounts.push({ source: realpathSync(source), target });
  };

  if (!inImage(node)) {
    // Its prefix may be ~/.local or a home itself, so take Node's own parts one by one.
    found.nodePrefix = join(toolchainRoot, nodePrefix);
    add(node);
    for (const part of ["lib/node_modules/npm", "lib/node_modules/corepack", "include/node"])
      add(join(nodePrefix, part));
    for (const library of loadedLibraries()) {
      add(library, library.startsWith(`${nodePrefix}/`) ? toolchainRoot + library : library);
    }
    const bin = toolchainRoot + dirname(node);
    const commands = { npm: "npm/bin/npm-cli.js", npx: "npm/bin/npx-cli.js", corepack: "corepack/dist/corepack.js" };
    for (const [name, script] of Object.entries(commands)) {
      const file = join(nodePrefix, "lib/node_modules", script);
      if (existsSync(file)) found.links[join(bin, name)] = toolchainRoot + file;
    }
    found.path.push(bin);
  }
  found.path.push("/usr/local/sbin", "/usr/local/bin");
  if (inImage(node) && !["/usr/bin", "/usr/local/bin"].includes(dirname(node))) found.path.unshift(dirname(node));

  const home = env.HOME ?? "/nonexistent";
  const data = env.XDG_DATA_HOME ?? join(home, ".local/share");
  const onHostPath = (dir: string) => env.PATH?.split(":").some((entry) => `${entry}/`.startsWith(`${dir}/`));
  const chosen = (dir: string) => versions(dir).find(onHostPath) ?? versions(dir)[0];
  const tools = versions(join(env.MISE_DATA_DIR ?? join(data, "mise"), "installs"));
  const installs = [
    ...tools.filter((tool) => basename(tool) !== "node").map(chosen),
    defaultRust(env.RUSTUP_HOME ?? join(home, ".rustup")),
    chosen(env.UV_PYTHON_INSTALL_DIR ?? join(data, "uv/python")),
  ];
  // Other Nodes come last on PATH: the server's own is the one that is known to be wanted.
  const nodes = [
    chosen(join(env.NVM_DIR ?? join(home, ".nvm"), "versions/node")),
    ...tools.filter((tool) => basename(tool) === "node").map(chosen),
  ];
  const install = (dir: string | undefined) => {
    if (!dir || dir === nodePrefix) return;
    // Not `etc`, where npm and pip keep a registry's token.
    const entries = readdirSync(dir).filter((name) => !/^(etc|pip\.conf|\..*)$/.test(name));
    const hasBin = entries.includes("bin");
    if (!inImage(dir)) for (const name of entries) add(join(dir, name));
    found.path.push((inImage(dir) ? "" : toolchainRoot) + (hasBin ? join(dir, "bin") : dir));
  };
  installs.forEach(install);
  for (const name of ["uv", "uvx"]) add(join(home, ".local/bin", name), join(toolchainRoot, "bin", name));
  if (existsSync(join(home, ".local/bin/uv"))) found.path.push(join(toolchainRoot, "bin"));
  found.path.push("/usr/sbin", "/usr/bin", "/sbin", "/bin");
  nodes.forEach(install);
  return found;
}

/** The shared libraries that Node needs and the image lacks, as conda's, Homebrew's and Nix's builds have. */
function loadedLibraries(): string[] {
  const { sharedObjects } = process.report.getReport() as { sharedObjects: string[] };
  return sharedObjects
    .filter((file) => file.startsWith("/") && !file.endsWith(".node"))
    .map((file) => join(file))
    .filter((file) => !inImage(file));
}
