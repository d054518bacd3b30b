import { execFileSync } from "node:child_process";

const identity = { NAME: "Test", EMAIL: "test@example.invalid" };
export const gitEnv = {
  PATH: process.env.PATH,
  GIT_OPTIONAL_LOCKS: "0",
  GIT_CONFIG_COUNT: "3",
  ...Object.fromEntries(
    [
      ["init.defaultBranch", "main"],
      ["protocol.file.allow", "always"],
      ["safe.directory", "*"],
    ].flatMap(([key, value], at) => [
      [`GIT_CONFIG_KEY_${at}`, key],
      [`GIT_CONFIG_VALUE_${at}`, value],
    ]),
  ),
  ...Object.fromEntries(
    ["AUTHOR", "COMMITTER"].flatMap((who) =>
      Object.entries(identity).map(([key, value]) => [`GIT_${who}_${key}`, value]),
    ),
  ),
};

/** A new directory on the user's machine, filled by a script. `run` runs more there, as the server's user. */
export function project(server, script = "") {
  const { command, args } = server.command([]);
  const asUser = command === "setpriv" ? [command, ...args.slice(0, 3)] : [];
  const shell = (cwd, text) => {
    const [program, ...rest] = [...asUser, "sh", "-ec", text];
    return execFileSync(program, rest, {
      cwd,
      env: { ...gitEnv, HOME: server.dir },
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  };
  const dir = shell(server.dir, 'mktemp -d "$PWD/my project:XXXXXX"');
  const run = (text) => shell(dir, text);
  run(script);
  return { dir, run };
}

/** Prints each file's name, kind and content, outside .git. */
export const listing = `
  find . -name .git -prune -o -type l -printf '%p -> %l\\n' -o -type f -perm -u+x -printf '%p is executable\\n' | LC_ALL=C sort
  find . -name .git -prune -o -type f -print0 | LC_ALL=C sort -z | xargs -0r sha1sum`;

export const gitState =
  "git status --porcelain=v2 --branch; git log --format='%H%d %s' 2>/dev/null || true; git diff; git diff --cached";

/** Prints the content of all in .git but the objects. */
export const gitFiles = "find .git -name objects -prune -o -type f -print0 | LC_ALL=C sort -z | xargs -0 sha1sum";

export const committed = `git init -q; seq 20 >a.txt; seq 20 >b.txt; printf 'node_modules\\n.env*\\n' >.gitignore
  git add .; git commit -qm first`;
