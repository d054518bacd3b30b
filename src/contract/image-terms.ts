import { textStart } from "./cut.js";
import { refusal } from "./errors.js";

export const hostImage = "host";

const component = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
const repositoryPattern = new RegExp(`^${component}(?:/${component})*$`);
const registryPattern = /^([a-z0-9]([a-z0-9.-]*[a-z0-9])?|\[[0-9a-f:]+\])(:\d{1,5})?$/;
export const digestPattern = /^sha256:[0-9a-f]{64}$/;
const hub = "docker.io";

export interface Reference {
  registry: string;
  /** With its registry, as skopeo takes it. */
  repository: string;
  tag: string | undefined;
  digest: string | undefined;
  /** As Docker lists it: `node:22`. One that has a digest has no tag. */
  name: string;
}

/** Reads `[REGISTRY/]REPOSITORY[:TAG][@DIGEST]` as Docker does. */
export function parseReference(text: string): Reference {
  const invalid = (why: string) =>
    refusal("invalid_image", { detail: `${JSON.stringify(textStart(text, 200))} ${why}.` });
  if (text.length > 400) throw invalid("is over 400 characters long");
  if (text === hostImage) throw invalid("is the name of the machine's own image");
  const [named = "", digest, ...more] = text.replace(/^docker:\/\//, "").split("@");
  if (digest !== undefined && (more.length > 0 || !digestPattern.test(digest)))
    throw invalid("has a digest that is not sha256: and 64 hexadecimal digits");
  const [, path = "", given] = /^(.*?)(?::([^/:]*))?$/s.exec(named) ?? [];
  if (given !== undefined && !/^\w[\w.-]{0,127}$/.test(given)) throw invalid("has a tag that is empty or malformed");
  const [first = "", ...rest] = path.split("/");
  const hasRegistry = rest.length > 0 && /[.:]|^localhost$/.test(first);
  const registry = hasRegistry ? first.toLowerCase().replace(/^(index|registry-1)\.docker\.io$/, hub) : hub;
  const within = hasRegistry ? rest.join("/") : path;
  if (!registryPattern.test(registry) || !URL.canParse(`https://${registry}`) || !repositoryPattern.test(within))
    throw invalid(/[A-Z]/.test(within) ? "has capitals outside its tag" : "is no reference to an image");
  const repository = `${registry}/${registry === hub && !within.includes("/") ? "library/" : ""}${within}`;
  const tag = digest ? undefined : (given ?? "latest");
  const familiar = repository.replace(/^docker\.io\/(library\/(?=[^/]+$))?(?![^/]*[.:][^/]*\/|localhost\/)/, "");
  return { registry, repository, tag, digest, name: digest ? `${familiar}@${digest}` : `${familiar}:${tag}` };
}

/** What gives that very image, wherever its tag has moved since. */
export const pinned = (name: string, digest: string) => `${name.replace(/@.*|:[^/:]*$/, "")}@${digest}`;
