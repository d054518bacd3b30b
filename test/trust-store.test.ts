import { execFileSync, spawnSync } from "node:child_process";
import { appendFileSync, copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Authority } from "../src/sandbox/broker/authority.js";
import { servePrivately } from "./support/private-servers.js";
import { freshHome, inMode, modes, sh } from "./support/server.js";

/**
 * A host whose /etc/ssl/certs is an absolute link, as on Fedora. It exists only for what runs under `wrapper`, in a
 * mount namespace where scratch directories cover both the link's directory and its target's.
 */
function linkedHost() {
  const dir = mkdtempSync(join(tmpdir(), "coppice-linked-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  for (const name of ["ssl", "store/certs"]) mkdirSync(join(dir, name), { recursive: true });
  const bundle = join(dir, "store/certs/ca-certificates.crt");
  copyFileSync("/etc/ssl/certs/ca-certificates.crt", bundle);
  copyFileSync("/etc/ssl/openssl.cnf", join(dir, "ssl/openssl.cnf"));
  symlinkSync("/etc/ca-certificates/certs", join(dir, "ssl/certs"));
  const script = 'mount --bind "$0/ssl" /etc/ssl; mount --bind "$0/store" /etc/ca-certificates; exec "$@"';
  return {
    bundle,
    wrapper: ["unshare", "--mount", "--propagation", "private", "sh", "-ec", script, dir],
    listing: () => execFileSync("find", [dir, "-printf", "%p %i %s %C@\n"], { encoding: "utf8" }),
  };
}

inMode("root", "where /etc/ssl/certs is an absolute link", () => {
  test.each(modes)(
    "a server of %s leaves the host's certificates alone, and its guests trust the broker",
    async (as) => {
      const { wrapper, listing } = linkedHost();
      const before = listing();
      const site = await servePrivately("a-long-token");
      const env = { COPPICE_EGRESS_ALLOW: site.host, NODE_EXTRA_CA_CERTS: site.certificate };
      const server = await freshHome({ as, wrapper, env });
      onTestFinished(() => Promise.all([server.close(), site.close()]));
      await server.start();
      await server.client.secrets.add({ name: "TOKEN", value: site.token, hosts: [site.host] });
      const app = await server.client.create({ secrets: ["TOKEN"] });
      expect(await sh(app, "readlink /etc/ssl/certs")).toBe("/etc/ca-certificates/certs");
      expect(listing()).toBe(before);
      const ask = `curl -sSo /dev/null -w '%{http_code} ' -H "Authorization: Bearer $TOKEN" ${site.url}/`;
      expect(await sh(app, `${ask}; env -u CURL_CA_BUNDLE -u SSL_CERT_FILE ${ask}`)).toBe("200 200");
    },
  );

  test("doctor finds a broker's authority among them, and its command removes that", async () => {
    const { wrapper, bundle } = linkedHost();
    // A runtime that is not there ends the checks before their trial workspace.
    const server = await freshHome({ wrapper, env: { COPPICE_RUNTIME: "/nonexistent" } });
    onTestFinished(() => server.close());
    const finding = async () =>
      JSON.parse((await server.cli(["doctor", "--json"])).stdout).checks.find(({ name }) => name === "certificates");
    const { certificate } = await Authority.open(join(server.dir, "earlier.pem"));
    appendFileSync(bundle, certificate);
    const { status, cure } = await finding();
    expect(status).toBe("failed");

    const [program, ...args] = [...wrapper, "sh", "-c", /`sudo (.*)`/.exec(cure)[1]];
    expect(spawnSync(program, args, { encoding: "utf8" })).toMatchObject({ status: 0 });
    expect(readFileSync(bundle, "utf8")).toContain("BEGIN CERTIFICATE");
    expect(readFileSync(bundle, "utf8")).not.toContain(certificate);
    expect(await finding()).toBeUndefined();
  });
});
