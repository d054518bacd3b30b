import { X509Certificate } from "node:crypto";
import { existsSync, realpathSync } from "node:fs";
import { shellWords } from "../contract/wording.js";
import { authorityName } from "../sandbox/broker/authority.js";
import { certificatesIn } from "../sandbox/egress/certificates.js";
import { readText } from "../sandbox/egress/host-files.js";
import { caBundle, nodeCaBundle, ociTrust } from "../sandbox/image/environment.js";
import { findProgram } from "../sandbox/programs.js";

function isBrokers(pem: string): boolean {
  try {
    return new X509Certificate(pem).subject.includes(authorityName);
  } catch {
    return false;
  }
}

/**
 * Where /etc/ssl/certs is an absolute link, as on Fedora, the first release wrote its workspaces' bundle over the host's.
 * Any home's authority counts, since `doctor` itself made one for each trial.
 */
export function strayAuthority(): { detail: string; cure: string } | undefined {
  // A server may run in a workspace of another, whose broker it is meant to trust.
  if ([nodeCaBundle, ociTrust.node].some((file) => existsSync(file))) return undefined;
  if (!certificatesIn([readText(caBundle) ?? ""]).some(isBrokers)) return undefined;
  const file = shellWords([realpathSync(caBundle)]);
  const rebuild = findProgram("update-ca-trust", "") ? "update-ca-trust" : "update-ca-certificates";
  return {
    detail: `This machine trusts a Coppice broker's certificate authority, which an earlier release wrote to ${file}.`,
    cure: `Run \`sudo sh -c ${shellWords([`rm ${file} && ${rebuild}`])}\`, and then restart the server.`,
  };
}
