import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { isIP } from "node:net";
import { createSecureContext } from "node:tls";
import type { Logger } from "pino";
import type { Settings } from "../settings/settings.js";

export interface Certificate {
  cert: string;
  key: string;
  expiresAtMs: number;
}

type Given = Pick<Settings, "listening" | "reach">;

/** The certificate that the settings name, if any. @throws when a browser would not take it. */
export function readCertificate({ listening, reach }: Given, now = Date.now()): Certificate | undefined {
  const { certFile, keyFile } = listening;
  if (!certFile || !keyFile) return undefined;
  const [cert, key] = [readPem(certFile, "tls_cert_file"), readPem(keyFile, "tls_key_file")];
  const leaf = or(
    `${certFile} holds no certificate. Give the full chain, in PEM form.`,
    () => new X509Certificate(cert),
  );
  const privateKey = or(`${keyFile} holds no private key. Give one in PEM form, with no passphrase.`, () =>
    createPrivateKey({ key, passphrase: "" }),
  );
  if (!leaf.checkPrivateKey(privateKey)) {
    throw new Error(
      `${keyFile} is not the key of the first certificate in ${certFile}. ` +
        "Give the pair that was issued together, with the server's own certificate first in the chain.",
    );
  }
  const [from, to] = [new Date(leaf.validFrom), new Date(leaf.validTo)];
  if (now > to.getTime()) throw new Error(`The certificate in ${certFile} expired on ${to.toISOString()}. Renew it.`);
  if (now < from.getTime()) {
    throw new Error(`The certificate in ${certFile} is not valid before ${from.toISOString()}. Check the clock.`);
  }
  const own = new URL(reach.publicUrl ?? "").hostname.replace(/^\[|\]$/g, "");
  for (const name of [own, ...(reach.previewDomain ? [`*.${reach.previewDomain}`] : [])]) {
    if (isIP(name) ? leaf.checkIP(name) : leaf.checkHost(name.replace("*", "any0link"))) continue;
    const names = leaf.subjectAltName ?? leaf.subject;
    throw new Error(`The certificate in ${certFile} is for ${names}, and not for ${name}. Get one with that name too.`);
  }
  or(`${certFile} has a damaged chain, or a key that is too weak. Get it anew.`, () =>
    createSecureContext({ cert, key }),
  );
  return { cert, key, expiresAtMs: to.getTime() };
}

function readPem(file: string, setting: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    const why = code === "ENOENT" ? "it does not exist" : code;
    throw new Error(`Cannot read ${file} (${why}). Set ${setting} to a file that the server's user can read.`);
  }
}

function or<Result>(message: string, attempt: () => Result): Result {
  try {
    return attempt();
  } catch (cause) {
    throw new Error(message, { cause });
  }
}

/**
 * Calls `use` with each renewed certificate. It polls, since renewals swap symbolic links and whole directories, which
 * a watch loses. Files that are of no use, as between the writing of the two, leave the present certificate in place.
 */
export function followRenewals(settings: Given, first: Certificate, log: Logger, use: (next: Certificate) => void) {
  let [present, complaint] = [first, ""];
  setInterval(() => {
    try {
      const next = readCertificate(settings);
      complaint = "";
      if (!next || next.cert === present.cert) return;
      use(next);
      present = next;
      log.info({ expires: new Date(next.expiresAtMs) }, "took up a renewed certificate");
    } catch (error) {
      const { message } = error as Error;
      if (message !== complaint) log.error({ cause: message }, "kept the present certificate");
      complaint = message;
    }
  }, settings.listening.certificateCheckMs).unref();
}
