import { unescape as percentDecode } from "node:querystring";
import { hidden, secretsAmong, shortestSecret, withoutPasswords } from "../../contract/hidden-values.js";
import type { Config } from "./config.js";

/** Some services put the key in the path. */
const keyLike = /[^/]{20,}/g;

/** The user and password of a URL, as an Authorization header. */
export function basicAuthorization({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  return `Basic ${Buffer.from(percentDecode(`${username}:${password}`)).toString("base64")}`;
}

export function maskedUrl(text: string): string {
  const { protocol, username, password, host, pathname, search } = new URL(text);
  const user = username || password ? `${hidden}@` : "";
  const query = search.replace(/([?&](?:[^=&]*=)?)[^&]*/g, `$1${hidden}`);
  return `${protocol}//${user}${host}${pathname.replace(keyLike, hidden)}${query}`;
}

function secretsOfUrl(text: string): string[] {
  const url = new URL(text);
  const query = url.search.split(/[?&]/).map((pair) => pair.slice(pair.indexOf("=") + 1));
  const parts = [url.username, url.password, ...query, ...(url.pathname.match(keyLike) ?? [])];
  return [...parts, ...parts.map((part) => percentDecode(part)), basicAuthorization(url) ?? ""];
}

export type Mask = (text: string) => string;

/** Hides a server's secrets in what it says: whole or word by word, as they are, in JSON or in a URL. */
export function maskFor({ command, args, env, headers, url }: Config): Mask {
  const values = [
    ...secretsAmong([command ?? "", ...args]),
    ...Object.values(env),
    ...Object.values(headers),
    ...(url ? secretsOfUrl(url) : []),
  ];
  const forms = values
    .flatMap((value) => [value, ...value.split(/\s+/)])
    .filter((secret) => secret.length >= shortestSecret && !/^(Bearer|Basic)$/i.test(secret))
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(`${Buffer.from(secret)}`)]);
  const secrets = [...new Set(forms)].sort((a, b) => b.length - a.length);
  return (text) => withoutPasswords(secrets.reduce((rest, secret) => rest.replaceAll(secret, hidden), text));
}
