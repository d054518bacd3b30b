import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { eventually, freshHome, inEachMode, sh, startServer } from "./support/server.js";

const TOKEN = "registry-token-0451";
const PASSWORD = "upstream-password-0451";

// The outside world, all on loopback. Only the upstream proxy knows the names under .test.
const directory = mkdtempSync(join(tmpdir(), "coppice-egress-"));
const servers = [];
const siteRequests = [];
const upstreamRequests = [];
const unlistedRequests = [];
const ports = {};
const env = {};

async function listen(server, host = "127.0.0.1") {
  servers.push(server);
  await once(server.listen(0, host), "listening");
  return server.address().port;
}

function site(request, response) {
  siteRequests.push(JSON.stringify([request.url, request.headers]));
  const path = request.url.replace(/\?.*/, "");
  const documents = {
    "/hello": "hello",
    "/npm/tiny": JSON.stringify({
      name: "tiny",
      "dist-tags": { latest: "1.2.3" },
      versions: { "1.2.3": { name: "tiny", version: "1.2.3" } },
    }),
    "/debs/./Packages": "Package: tiny\nVersion: 4.5.6\nArchitecture: all\nFilename: tiny.deb\nSize: 1\n",
  };
  try {
    response.end(path.startsWith("/repo/") ? readFileSync(join(directory, path)) : documents[path].toString());
  } catch {
    response.writeHead(404).end();
  }
}

function upstreamProxy() {
  const admits = ({ method, url, headers }) => {
    upstreamRequests.push(`${method} ${url}`);
    return headers["proxy-authorization"] === `Basic ${btoa(`me:${PASSWORD}`)}` && !url.includes("locked.test");
  };
  const server = http.createServer((request, response) => {
    if (!admits(request)) return response.writeHead(407, { "Proxy-Authenticate": "Basic" }).end(PASSWORD);
    site({ url: request.url.replace(/^http:\/\/[^/]+/, ""), headers: {} }, response);
  });
  return server.on("connect", (request, socket) => {
    socket.on("error", () => {});
    if (!admits(request)) return socket.end("HTTP/1.1 407 Who\r\nProxy-Authenticate: Basic\r\n\r\n");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    const onward = net.connect(ports.secure, "127.0.0.2").on("error", () => socket.destroy());
    socket.pipe(onward).pipe(socket);
  });
}

beforeAll(async () => {
  chmodSync(directory, 0o755);
  const run = (line) => execFileSync("sh", ["-ec", line], { cwd: directory, encoding: "utf8", stdio: "pipe" });
  const newKey = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout -";
  run(`${newKey} -subj /CN=test-authority >ca.pem`);
  const names = "subjectAltName=DNS:site.test,DNS:registry.test,IP:127.0.0.2";
  const pem = run(`${newKey} -subj /CN=site -CA ca.pem -CAkey ca.pem -addext ${names}`);
  run(`git init -q source; cd source; echo cloned >file; git add file
    git -c user.name=Test -c user.email=test@example.com commit -qm One
    git clone -q --bare . ../repo; git -C ../repo update-server-info`);

  // A guest goes straight to its own 127.0.0.1, but takes the proxy to 127.0.0.2.
  ports.secure = await listen(https.createServer({ key: pem, cert: pem }, site), "127.0.0.2");
  ports.listed = await listen(http.createServer(site));
  ports.unlisted = await listen(
    http.createServer((request, response) => response.end(`${unlistedRequests.push(request.url)}`)),
  );
  ports.held = await listen(
    net.createServer((socket) =>
      socket
        .on("error", () => {})
        .resume()
        .write("open\n"),
    ),
  );
  ports.upstream = await listen(upstreamProxy());

  const npmrc = `registry=https://me:${TOKEN}@registry.test/npm/\n//registry.test/npm/:_authToken=${TOKEN}\n`;
  writeFileSync(join(directory, "npmrc"), npmrc);
  for (const file of ["npmrc", "ca.pem"]) chmodSync(join(directory, file), 0o644);
  const upstream = `http://me:${PASSWORD}@127.0.0.1:${ports.upstream}`;
  Object.assign(env, {
    http_proxy: upstream,
    https_proxy: upstream,
    no_proxy: "localhost",
    // This file holds the authority's key as well.
    NODE_EXTRA_CA_CERTS: join(directory, "ca.pem"),
    npm_config_userconfig: join(directory, "npmrc"),
    npm_config_registry: "",
    NPM_TOKEN: TOKEN,
    COPPICE_EGRESS_ALLOW: [
      "site.test:80,site.test:443,locked.test:80,locked.test:443",
      `127.0.0.2:${ports.secure},127.0.0.1:${ports.listed},127.0.0.1:${ports.held}`,
    ].join(),
  });
});

afterAll(() => {
  for (const server of servers) server.close();
  rmSync(directory, { recursive: true });
});

inEachMode("the way out", (as) => {
  let server = null;
  let workspace = null;
  const attempt = (script) => workspace.run(["sh", "-ec", script]);
  const output = (script) => sh(workspace, script);

  beforeAll(async () => {
    server = await startServer({ as, env });
    workspace = await server.client.create({ name: "egress" });
  });
  afterAll(() => server?.close());

  test("curl trusts the host's extra authority, with no upstream on the way to loopback", async () => {
    expect(await output(`curl -fsS https://127.0.0.2:${ports.secure}/hello`)).toBe("hello");
    expect(upstreamRequests.join()).not.toContain("127.0.0.2");
  });

  test("a guest trusts the broker's authority, and cannot find its key", async () => {
    const pem = readFileSync(join(server.home, "broker-ca.pem"), "utf8");
    const [keyLine, certificateLine] = [...pem.matchAll(/BEGIN.*\n.*\n(.*)/g)].map(([, line]) => line);
    const holders = (line) => output(`grep -rlF -e '${line}' /etc /usr/local/share "$HOME" 2>/dev/null || true`);
    expect(await holders(certificateLine)).toContain("/etc/ssl/certs/ca-certificates.crt");
    expect(await holders(keyLine)).toBe("");
    expect((await attempt(`cat ${server.home}/broker-ca.pem`)).stdout).toBe("");
  });

  test("curl goes through the host's upstream proxy, for http and https", async () => {
    upstreamRequests.length = 0;
    expect(await output("curl -fsS http://site.test/hello https://site.test/hello")).toBe("hellohello");
    expect(upstreamRequests).toEqual(["GET http://site.test/hello", "CONNECT site.test:443"]);
  });

  test("git clones over https", async () => {
    expect(await output("git clone -q https://site.test/repo /tmp/clone; cat /tmp/clone/file")).toBe("cloned");
  });

  test("apt reads a source", async () => {
    const apt = "-o Dir::Etc::SourceList=/tmp/tiny.list -o Dir::Etc::SourceParts=- -o Dir::State::Lists=/tmp/lists";
    const said = await output(`echo 'deb [trusted=yes] http://site.test/debs ./' >/tmp/tiny.list
      mkdir -p /tmp/lists/partial; apt-get ${apt} update; apt-cache ${apt} show tiny`);
    expect(said).toContain("Version: 4.5.6");
  });

  test("npm uses the host's registry, and sends none of the host's credentials", async () => {
    siteRequests.length = 0;
    expect(await output("npm view tiny version")).toBe("1.2.3");
    expect(siteRequests.join()).toContain("/npm/tiny");
    expect(siteRequests.join()).not.toMatch(/authorization|0451/i);
  });

  test("the guest holds the registry's name and the authority, but no token, password or key", async () => {
    const found = await output(`env; npm config list; cat /proc/1/environ || true
      grep -rahsE 'registry\\.test|-0451' /etc /root /home /opt/*/etc /usr/etc /usr/local/etc /run || true
      cat "$NODE_EXTRA_CA_CERTS"`);
    const [key, certificate] = readFileSync(env.NODE_EXTRA_CA_CERTS, "utf8").match(/(?<=-----\n)[^-].*/g);
    expect(found).toContain("registry=https://registry.test/npm/");
    expect(found).toContain(certificate);
    for (const secret of [TOKEN, PASSWORD, key]) expect(found).not.toContain(secret);
  });

  test("an upstream that wants other credentials does not ask the guest", async () => {
    const { stdout } = await attempt("curl -si http://locked.test/ https://locked.test/");
    expect(stdout.match(/^HTTP\/1.1 \d+/gm)).toEqual(["HTTP/1.1 502", "HTTP/1.1 502"]);
    expect(stdout).not.toMatch(/Proxy-Authenticate|0451/i);
  });

  test("a listed port of the host's loopback works under the same URL, and cannot be exposed", async () => {
    const url = `http://127.0.0.1:${ports.listed}/hello`;
    expect(await output(`curl -fsS ${url}; curl -fsS --noproxy '' ${url}`)).toBe("hellohello");
    await expect(workspace.expose(ports.listed)).rejects.toThrow(String(ports.listed));
  });

  test("any other port of the host's loopback is refused, with the cure", async () => {
    for (const flags of ["", "--proxytunnel"]) {
      const { stdout } = await attempt(`curl -si ${flags} --noproxy '' http://127.0.0.1:${ports.unlisted}/`);
      expect(stdout).toMatch(/^HTTP\/1.1 403 Coppice: 127.0.0.1 is a loopback address/);
      expect(stdout).toContain(`add 127.0.0.1:${ports.unlisted} to COPPICE_EGRESS_ALLOW`);
    }
    expect((await attempt(`curl -s http://127.0.0.1:${ports.unlisted}/`)).exit_code).toBe(7);
    expect(unlistedRequests).toEqual([]);
  });

  test("a pause closes the workspace's connections, and it has a way out again when it wakes", async () => {
    const held = servers.find((candidate) => candidate.address().port === ports.held);
    const arriving = once(held, "connection");
    await output(`bash -c 'exec 3<>/dev/tcp/127.0.0.1/${ports.held}; read -u 3; sleep 300 &'`);
    const [socket] = await arriving;
    expect(socket.destroyed).toBe(false);
    await workspace.pause();
    await eventually(() => expect(socket.destroyed).toBe(true));
    expect(await output("curl -fsS https://site.test/hello")).toBe("hello");
  });

  test("a guest that outlives the server gets its way out back", async () => {
    await output("sleep 300 &");
    await server.kill("SIGKILL");
    await server.start();
    expect(await output("grep -qx sleep /proc/*/comm; curl -fsS https://site.test/hello")).toBe("hello");
  });
});

test("a malformed COPPICE_EGRESS_ALLOW stops the server, which names the entry", async () => {
  const idle = await freshHome({ env: { COPPICE_EGRESS_ALLOW: "http://db:5432" } });
  try {
    const { code, stderr } = await idle.cli(["serve", "--port", "0"]);
    expect(stderr).toContain('"http://db:5432", which is not host:port');
    expect(code).not.toBe(0);
  } finally {
    await idle.close();
  }
});
