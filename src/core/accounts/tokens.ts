import { createHash, randomBytes } from "node:crypto";
import { refusal } from "../../contract/errors.js";
import type { CredentialRow } from "../store/schema.js";

/** The prefix is part of what is hashed, so it tells the row's kind. */
export const storedPrefixes = {
  credential: "cpc_",
  signin: "cpo_",
  browser: "cps_",
  device: "cpd_",
  key: "cpk_",
  oauth: "cpg_",
} satisfies Record<CredentialRow["kind"], string>;

export const hashOf = (token: string) => createHash("sha256").update(token).digest("hex");
export const newToken = (prefix: string) => prefix + randomBytes(32).toString("base64url");
export const newCredential = (kind: CredentialRow["kind"] = "credential") => newToken(storedPrefixes[kind]);

/** Whether the text has the form of one of Coppice's tokens. */
export const looksLikeToken = (text: string) => /\bcp[a-z]_[\w-]{30}/.test(text);

export const unknownToken = () => refusal("no_authority", { detail: "This server does not know that token." });
export const expiredToken = () => refusal("no_authority", { detail: "That token has expired." });
