import { withoutCredentials } from "./registry.js";

/** A list of apt's sources as a guest may see it. Comments and disabled entries are gone: old passwords live there. */
export interface AptSources {
  text: string;
  uris: string[];
}

function linesOf(text: string): string[] {
  return text.split(/\r?\n/).map((line) => withoutCredentials(line).trimEnd());
}

function uncommented(text: string): string[] {
  return linesOf(text)
    .map((line) => line.replace(/#.*/, "").trim())
    .filter(Boolean);
}

/** The one-line format: `deb [options] URI suite components`. */
export function parseOneLineSources(text: string): AptSources {
  const entries = uncommented(text).flatMap((line) => {
    const uri = /^deb(?:-src)?\s+(?:\[[^\]]*\]\s*)?(\S+)\s+\S/.exec(line)?.[1];
    return uri ? [{ line, uri: uri.replaceAll('"', "") }] : [];
  });
  return { text: entries.map(({ line }) => `${line}\n`).join(""), uris: entries.map(({ uri }) => uri) };
}

/** The deb822 format: stanzas of fields, whose values go on over indented lines. */
export function parseDeb822Sources(text: string): AptSources {
  const field = (stanza: string, name: string) =>
    new RegExp(`^${name}:(.*(?:\\n[ \\t].*)*)`, "im").exec(stanza)?.[1]?.trim() ?? "";
  const stanzas = linesOf(text)
    .filter((line) => !line.trimStart().startsWith("#"))
    .join("\n")
    .split(/\n{2,}/)
    .map((stanza) => stanza.trim())
    .filter((stanza) => field(stanza, "URIs") && !/^(no|false|without|off|disable|0)$/i.test(field(stanza, "Enabled")));
  return {
    text: stanzas.map((stanza) => `${stanza}\n`).join("\n"),
    uris: stanzas.flatMap((stanza) => field(stanza, "URIs").split(/\s+/)),
  };
}

/** The file that a `mirror+file:` source names: a URI on each line, then perhaps a tab and its metadata. */
export function parseMirrorList(text: string): AptSources {
  const lines = uncommented(text);
  return { text: lines.map((line) => `${line}\n`).join(""), uris: lines.map((line) => line.replace(/\s.*/, "")) };
}
