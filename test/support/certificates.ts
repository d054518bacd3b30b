import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:https";
import { createServer, isIP } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";

/** A self-signed certificate for `names`, in `dir`. Its `pem` is also the authority to trust. */
export function makeCertificate(dir, names, stem = "site") {
  const [cert, key] = [join(dir, `${stem}.pem`), join(dir, `${stem}.key`)];
  const alternatives = `subjectAltName=${names.map((name) => `${isIP(name) ? "IP" : "DNS"}:${name}`).join(",")}`;
  const fixed = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30".split(" ");
  execFileSync("openssl", [...fixed, "-subj", `/CN=${stem}`, "-addext", alternatives, "-keyout", key, "-out", cert], {
    stdio: "pipe",
  });
  return { cert, key, pem: readFileSync(cert, "utf8") };
}

/** One request to an https URL, sent to loopback whatever its name, trusting `ca` alone. Follows no redirect. */
export async function askOverTls(url, ca, { method = "GET", headers = {}, body = undefined } = {}) {
  const { host, hostname: servername, port, pathname, search } = new URL(url);
  const where = { host: "127.0.0.1", port, servername, path: pathname + search };
  const sent = request({ ...where, ca, method, headers: { host, ...headers }, agent: false });
  const [response] = await once(sent.end(body), "response");
  return { status: response.statusCode, headers: response.headers, text: await text(response) };
}

/** For a port that must be named before anything listens on it. */
export async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}
