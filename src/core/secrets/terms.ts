import type { z } from "zod";
import { refusal } from "../../contract/errors.js";
import { limits } from "../../contract/limits.js";
import { presetOf, presets } from "../../contract/secret-terms.js";
import type { Secret, SecretRequest, Terms } from "../../contract/secrets.js";
import type { SecretRow } from "../store/schema.js";

export const termsOf = (row: Pick<SecretRow, "terms">) => JSON.parse(row.terms) as Terms;

const invalid = (detail: string, remedy: string) => refusal("invalid_secret", { detail, remedy });

/** The terms that a request asks for. A secret is never written unless it says so. */
export function chooseTerms(request: z.output<typeof SecretRequest>): Terms {
  const [hosts, methods, paths] = [request.hosts ?? [], request.methods ?? [], request.paths ?? []];
  const { name, written, file = null, username = null } = request;
  if (written || file) {
    if (hosts.length + methods.length + paths.length > 0 || request.preset || username) {
      throw invalid(
        "A workspace can send a written secret anywhere, so it has no hosts, methods, paths or preset.",
        "Leave those out, or do not make it written.",
      );
    }
    return { kind: "written", hosts, methods, paths, preset: null, username, file };
  }
  const preset = request.preset ?? presetOf(name) ?? null;
  if (!preset && hosts.length === 0) {
    throw invalid(
      `${name} has no host.`,
      "Name the hosts that may get it, or a preset; or make it a written secret, which workspaces can read.",
    );
  }
  const ofPreset = preset && presets[preset];
  return {
    kind: "brokered",
    hosts: hosts.length ? hosts : (ofPreset?.hosts ?? []),
    methods,
    paths,
    preset,
    username: username ?? ofPreset?.username ?? null,
    file,
  };
}

/** The same for a secret that is replaced. It keeps each term that is left out, so a new value never widens it. */
export function keptTerms(request: z.output<typeof SecretRequest>, old: Terms): Terms {
  if (request.written || request.file) return chooseTerms({ ...request, file: request.file ?? old.file });
  const fallback = request.preset && request.preset !== old.preset ? undefined : old;
  return chooseTerms({
    ...request,
    preset: request.preset ?? old.preset,
    hosts: request.hosts ?? fallback?.hosts,
    methods: request.methods ?? old.methods,
    paths: request.paths ?? old.paths,
    username: request.username ?? fallback?.username,
  });
}

/** Files and `echo` end a token with a newline that is no part of it. A written file is kept to the byte. */
export function tidy(value: string, { kind, file }: Terms): string {
  return kind === "brokered" ? value.trim() : file ? value : value.replace(/\r?\n$/, "");
}

export function checkValue(value: string, terms: Terms): void {
  if (value === "") throw invalid("The value is empty.", "Give the secret's value.");
  if (Buffer.byteLength(value) > limits.secretBytes)
    throw invalid(`The value is over ${limits.secretBytes} bytes.`, "Give a shorter one.");
  if (value.includes("\0"))
    throw invalid("The value holds a NUL character.", "Give text in UTF-8; encode binary data in base64.");
  if (terms.kind === "brokered" && !/^[ -~]+$/.test(value)) {
    throw invalid(
      "A brokered value goes in an HTTP header, so it must be one line of ASCII.",
      "Check the value, or make it a written secret.",
    );
  }
  if (isTooShort(value, terms))
    throw invalid(`The value ${tooShort}.`, "Use a longer one, or make it a written secret.");
}

const isTooShort = (value: string, { kind }: Terms) => kind === "brokered" && value.length < limits.shortestBrokered;
const tooShort = `has under ${limits.shortestBrokered} characters, so the broker would find it by chance in downloads, and damage them`;

/** A value as it is used. What a reference gives can change, and earlier releases stored values of any length. */
export function usableValue(name: string, stored: string, terms: Terms): string {
  const value = tidy(stored, terms);
  if (!isTooShort(value, terms)) return value;
  throw new Error(
    `the secret ${name} ${tooShort}; its owner can give it a longer value with: coppice secret rotate ${name}`,
  );
}

/** What a list needs of a row. Values are left in the store. */
export const shownColumns = ["id", "name", "terms", "reference", "created_at_ms", "rotated_at_ms"] as const;

export function secretOf(row: Pick<SecretRow, (typeof shownColumns)[number]>): Secret {
  const { name, reference, created_at_ms, rotated_at_ms } = row;
  const terms = termsOf(row);
  return {
    name,
    ...terms,
    readable_by_workspace: terms.kind === "written",
    by_reference: reference !== null,
    created_at_ms,
    rotated_at_ms,
  };
}
