import { join } from "node:path";
import { rootCertificates } from "node:tls";
import type { Environment } from "../../contract/settings.js";
import { readText } from "./host-files.js";

const SYSTEM_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt", // Debian, Ubuntu, Arch, Alpine
  "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // Fedora, RHEL
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem", // SUSE
  "/etc/ca-certificates/extracted/tls-ca-bundle.pem", // Arch
];
const VARIABLES = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE"];
const BLOCK = /-----BEGIN CERTIFICATE-----([\sA-Za-z\d+/=]+)-----END CERTIFICATE-----/g;

/** The authorities that the host trusts, with those in `more`, as PEM blocks. Keys in the same files stay behind. */
export function readCertificates(env: Environment, root: string, more: string[]): string[] {
  const system = SYSTEM_BUNDLES.flatMap((path) => readText(join(root, path)) ?? []);
  const named = [...new Set(VARIABLES.map((name) => env[name]))].flatMap((path) => (path && readText(path)) || []);
  return certificatesIn([...new Set([...(system.length > 0 ? system : rootCertificates), ...named, ...more])]);
}

/** Each certificate once, as a PEM block. */
export function certificatesIn(texts: string[]): string[] {
  const bodies = texts.flatMap((text) => [...text.matchAll(BLOCK)].map(([, body = ""]) => body.replace(/\s/g, "")));
  return [...new Set(bodies)]
    .filter(Boolean)
    .map((body) => `-----BEGIN CERTIFICATE-----\n${body.replace(/.{1,64}/g, "$&\n")}-----END CERTIFICATE-----\n`);
}
