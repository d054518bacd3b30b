import { isDeepStrictEqual } from "node:util";
import type { SavedServer } from "../../contract/external.js";
import { withoutSecrets } from "../../contract/hidden-values.js";
import { decrypt, encrypt } from "../cipher.js";
import type { Config } from "./config.js";
import { maskedUrl } from "./masking.js";

export interface ExternalServerRow {
  name: string;
  prefix: string;
  /** An Outline, as JSON. */
  outline: string;
  /** The URL, variables and headers, and a command line that holds a credential, encrypted. Null when there are none. */
  sealed: string | null;
  enabled: number;
  /** An Access, as JSON. */
  access: string;
}

/** The part of a configuration that is kept in the clear. */
export type Outline = Pick<
  SavedServer,
  "transport" | "command" | "args" | "url" | "env_names" | "header_names" | "timeout_ms" | "tool_filter"
>;

type Stored = Pick<ExternalServerRow, "name" | "outline" | "sealed">;

export function sealConfig({ name, command, args, url, env, headers, ...rest }: Config, key: Buffer): Stored {
  const names = { env_names: Object.keys(env), header_names: Object.keys(headers) };
  const shown = shownLine({ command, args });
  const outline = JSON.stringify({ ...rest, ...shown, ...names, url: url && maskedUrl(url) } satisfies Outline);
  const isShownWhole = isDeepStrictEqual(shown, { command, args });
  if (!url && names.env_names.length === 0 && isShownWhole) return { name, outline, sealed: null };
  // Bound to the outline, so that whoever can write the database cannot hand the values to another command.
  return { name, outline, sealed: encrypt(key, outline, JSON.stringify({ command, args, url, env, headers })) };
}

export function shownLine({ command, args }: Pick<Config, "command" | "args">): Pick<Config, "command" | "args"> {
  const [program = "", ...rest] = withoutSecrets([command ?? "", ...args]);
  return { command: command && program, args: rest };
}

export const wrongKey =
  "its saved URL, variables or headers cannot be decrypted with this encryption key. " +
  "Restore the key file, or save the server again with `coppice servers add --replace`";

/** Undefined under another key. */
export function openConfig({ name, outline, sealed }: Stored, key: Buffer): Config | undefined {
  const { transport, command, args, timeout_ms, tool_filter } = JSON.parse(outline) as Outline;
  const clear = { name, transport, command, args, timeout_ms, tool_filter, url: null, env: {}, headers: {} };
  if (sealed === null) return clear;
  const text = decrypt(key, outline, sealed);
  return text === undefined ? undefined : { ...clear, ...JSON.parse(text) };
}
