import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { type Git, joined, textOf } from "./git.js";

/** Only these leave the machine. None runs a program or holds a secret, once URLs are cleaned. */
const carried =
  /^(user\.(name|email)|core\.(autocrlf|eol|filemode)|status\.showuntrackedfiles|remote\.[^:@]+\.(url|fetch|promisor|partialclonefilter)|submodule\.(active|.+\.(url|active|ignore)))$/;

/** Without its user, password and query. An ssh user is no secret, and the address needs it. */
function withoutCredentials(url: string): string {
  return url
    .replace(/^((?:\w+::)?[a-z][\w+.-]*:\/\/)([^/]*@)?([^?#]*).*$/is, (_, scheme, user = "", rest) =>
      /ssh/i.test(scheme) ? scheme + user.replace(/:.*@$/s, "@") + rest : scheme + rest,
    )
    .replace(/^[^/@:]+:(?!\/\/)[^/@]*@(?=[^/]+:)/, "");
}

/** As `git config -z --list` writes it. */
export async function carriedConfig(git: Git, branch: string): Promise<string> {
  const upstream = ["remote", "merge"].map((key) => `branch.${branch.replace("refs/heads/", "")}.${key}`);
  const entries = (await git.list(["config", "-z", "--list"])).flatMap((entry) => {
    const [key = "", ...lines] = entry.split("\n");
    const value = lines.length > 0 ? lines.join("\n") : "true";
    if (!carried.test(key) && !upstream.includes(key)) return [];
    return `${key}\n${/\.(url|remote)$/.test(key) ? withoutCredentials(value) : value}`;
  });
  return joined(entries);
}

/** The ignore rules that are in no `.gitignore`: the user's own, and then the repository's. */
export async function privateExcludes(git: Git): Promise<string> {
  const configured = textOf(await git.line("config", "--type=path", "core.excludesFile"));
  const standard = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git/ignore");
  const files = [resolve(git.cwd, configured || standard), await git.path("info/exclude")];
  const texts = await Promise.all(files.map((file) => readFile(file, "latin1").catch(() => "")));
  return joined(
    texts.filter(Boolean).map((text) => text.replace(/^\xef\xbb\xbf/, "")),
    "\n",
  );
}
