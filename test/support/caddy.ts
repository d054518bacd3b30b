import { spawn } from "node:child_process";
import { createHash, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { resolve } from "node:path";
import { expect } from "vitest";
import { askOverTls, freePort, makeCertificate } from "./certificates.js";
import { daemon } from "./daemons.js";
import { eventually, freshHome } from "./server.js";

/**
 * A server behind Debian's Caddy, which runs deploy/Caddyfile on loopback. `server.close()` ends both.
 * Chromium needs `caddy.browserArgs`. From Node, use `caddy.ask`, or the name "localhost" and `caddy.certificate`.
 */
export async function startBehindCaddy({ name = "coppice.test", previewDomain = "links.test", ...options } = {}) {
  const port = await freePort();
  const url = `https://${name}:${port}`;
  const names = { COPPICE_PUBLIC_URL: url, COPPICE_PREVIEW_DOMAIN: previewDomain };
  const env = { ...names, COPPICE_TRUSTED_PROXIES: "127.0.0.1", ...options.env };
  const server = await freshHome({ ...options, env });
  await server.startSeeded();
  const certificate = makeCertificate(server.dir, [name, `*.${previewDomain}`]);

  const program = daemon("caddy");
  const child = spawn(program.command, ["run", "--adapter", "caddyfile", "--config", resolve("deploy/Caddyfile")], {
    stdio: ["ignore", "ignore", "pipe"],
    env: {
      ...program.env,
      ...names,
      HOME: server.dir,
      CADDY_CERT: certificate.cert,
      CADDY_KEY: certificate.key,
      CADDY_UPSTREAM: new URL(server.url).host,
      CADDY_BIND: "127.0.0.1",
      CADDY_PORT: String(port),
    },
  });
  const ended = once(child, "exit");
  const publicKey = new X509Certificate(certificate.pem).publicKey.export({ type: "spki", format: "der" });
  const caddy = {
    url,
    port,
    previewDomain,
    certificate,
    log: "",
    ask: (to, init = {}) => askOverTls(new URL(to, url), certificate.pem, init),
    browserArgs: [
      `--host-resolver-rules=MAP ${name} 127.0.0.1, MAP *.${previewDomain} 127.0.0.1`,
      `--ignore-certificate-errors-spki-list=${createHash("sha256").update(publicKey).digest("base64")}`,
    ],
  };
  child.stderr.on("data", (data) => {
    caddy.log += data;
  });
  const closeServer = server.close;
  server.close = async () => {
    child.kill("SIGKILL");
    await ended;
    await closeServer();
  };
  try {
    await eventually(() => expect(caddy.log).toContain("serving initial configuration"));
  } catch (error) {
    await server.close();
    throw error;
  }
  return { server, caddy };
}
