import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The licence of each package that esbuild read, going by its metafiles, as one text. */
export function licencesOf(metafiles) {
  const inputs = metafiles.flatMap(({ inputs }) => Object.keys(inputs));
  const dirs = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  const notices = new Set([...dirs].map(noticeOf).sort());
  return `${["Coppice's build includes these packages.", ...notices].join(`\n\n${"=".repeat(80)}\n\n`)}\n`;
}

function noticeOf(dir) {
  const read = (name) => readFileSync(join(dir, name), "utf8").trim();
  const { name, version, license, author } = JSON.parse(read("package.json"));
  const texts = readdirSync(dir)
    .filter((file) => /^(licen[cs]e|copying|notice|copyright|third.?party)/i.test(file))
    .map(read);
  if (texts.length === 0 && !license) throw new Error(`${name} is bundled, and states no licence.`);
  const credit = `The package has no licence file.${author ? ` Its author is ${author.name ?? author}.` : ""}`;
  return [`${name} ${version}${license ? ` (${license})` : ""}`, ...(texts.length ? texts : [credit])].join("\n\n");
}
