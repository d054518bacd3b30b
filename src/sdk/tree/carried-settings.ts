import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { joined, textOf } from "../../sync/bytes.js";
import { isTrue, readRaw, settingsOf } from "../../sync/description.js";
import type { Repository } from "../../sync/repository.js";

/** Only these leave the machine. None runs a program or holds a secret, once URLs are cleaned. */
const carried = [
  // Who commits.
  /^(user|author|committer)\.(name|email)$/,
  // Which files git sees.
  /^(core\.sparsecheckout(cone)?|sparse\.expectfilesoutsideofpatterns|status\.showuntrackedfiles|diff\.ignoresubmodules)$/,
  /^submodule\.(active|.+\.(url|active|ignore|branch))$/,
  // What it stores for them.
  /^(core\.(autocrlf|eol|safecrlf|checkroundtripencoding)|merge\.renormalize|i18n\.commitencoding)$/,
  // Where it fetches and pushes. A remote whose name is a URL could have a password in it.
  /^remote\.[^:@]+\.(url|pushurl|fetch|push|mirror|tagopt|promisor|partialclonefilter|lfsurl|lfspushurl)$/,
  /^(remote\.pushdefault|push\.(default|followtags|autosetupremote|recursesubmodules|useforceifincludes))$/,
  /^(branch\.(autosetupmerge|.+\.(remote|pushremote|merge))|url\..*\.(push)?insteadof|lfs\.(push)?url)$/,
];

/** Of these, only the values that forbid something. */
const forbidding = /^(protocol\.(.+\.)?allow\n(never|user)|submodule\..+\.update\nnone)$/;

/** Without its user, password and query, or the command of an `ext::` one. An ssh user is no secret, and the address needs it. */
function withoutCredentials(url: string): string {
  return url
    .replace(/^ext::.*/s, "ext::")
    .replace(/^((?:[\w+.-]+::)?[a-z][\w+.-]*:\/\/)([^/]*@)?([^?#]*).*$/is, (_, scheme, user = "", rest) =>
      /ssh/i.test(scheme) ? scheme + user.replace(/:.*@$/s, "@") + rest : scheme + rest,
    )
    .replace(/^[^/@:]+:(?!\/\/)[^/@]*@(?=[^/]+:)/, "");
}

function toCarry([key, value]: [string, string]): string[] {
  // Before git 2.24, this marked the remote of a partial clone.
  if (key === "extensions.partialclone") return toCarry([`remote.${value}.promisor`, "true"]);
  if (!carried.some((pattern) => pattern.test(key)) && !forbidding.test(`${key}\n${value}`)) return [];
  const name = key.replace(/^url\.(.*)\.(\w+)$/, (_, base, last) => `url.${withoutCredentials(base)}.${last}`);
  return [`${name}\n${/(url|remote|pushdefault|insteadof)$/.test(key) ? withoutCredentials(value) : value}`];
}

/** The settings that a push carries, from wherever the user's git keeps them, and the names of its filters. */
export async function carriedSettings({ git, gitDir, commonDir }: Repository) {
  const [listed, named] = await Promise.all([
    git.list(["config", "-z", "--list", "--show-scope", "--show-origin"]),
    git.run(["config", "-z", "--type=path", "--get-regexp", "^core\\.(excludes|attributes)file$"], "", 1),
  ]);
  const settings = settingsOf(joined(listed.filter((_, at) => at % 3 === 2)));
  const paths = new Map(settingsOf(named));
  const usersFile = (key: string, name: string) => {
    const path = paths.get(key);
    if (path === undefined) return join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git", name);
    return path && resolve(git.cwd, textOf(path));
  };
  // Git, too, goes on without a file that it cannot read.
  const contentOf = async (...files: string[]) => {
    const texts = await Promise.all(files.filter(Boolean).map((file) => readRaw(git.site, file).catch(() => "")));
    return texts.map((text) => text.replace(/^\xef\xbb\xbf/, "").replace(/[^\n]$/, "$&\n")).join("");
  };
  const last = new Map(settings);
  const commands = [...last].filter(([, command]) => command);
  return {
    config: joined(settings.flatMap(toCarry)),
    exclude: await contentOf(usersFile("core.excludesfile", "ignore"), `${commonDir}/info/exclude`),
    attributes: await contentOf(`${commonDir}/info/attributes`),
    "global-attributes": await contentOf(systemAttributes(listed), usersFile("core.attributesfile", "attributes")),
    sparse: isTrue(last.get("core.sparsecheckout")) ? await contentOf(`${gitDir}/info/sparse-checkout`) : "",
    filters: [...new Set(commands.flatMap(([key]) => /^filter\.(.+)\.(clean|smudge|process)$/.exec(key)?.[1] ?? []))],
  };
}

/** It is beside the system's config, wherever git was installed. `listed` has each setting's scope, origin and text. */
function systemAttributes(listed: string[]): string {
  if (isTrue(process.env.GIT_ATTR_NOSYSTEM)) return "";
  const origin = listed[0] === "system" && !process.env.GIT_CONFIG_SYSTEM ? listed[1] : undefined;
  return join(origin ? dirname(textOf(origin.replace(/^file:/, ""))) : "/etc", "gitattributes");
}
