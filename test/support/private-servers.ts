import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";

/**
 * One TLS server that wants a token: a git host at /repo.git, an npm registry with the package `private-pkg`, and an
 * API. `token` can be changed, and `seen` has each request's credential.
 */
export async function servePrivately(token) {
  const dir = mkdtempSync(join(tmpdir(), "coppice-private-"));
  chmodSync(dir, 0o755);
  const run = (program, ...args) => execFileSync(program, args, { cwd: dir, encoding: "utf8", stdio: "pipe" }).trim();
  const names = "subjectAltName=DNS:localhost,IP:127.0.0.1";
  run(
    "openssl",
    ..."req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=private -keyout key.pem -out cert.pem -addext".split(
      " ",
    ),
    names,
  );

  const git = (...args) =>
    run("git", "-C", "repo.git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", ...args);
  run("git", "init", "--quiet", "--bare", "--initial-branch=main", "repo.git");
  git(
    "update-ref",
    "refs/heads/main",
    git("commit-tree", "-m", "Private start", git("hash-object", "-w", "-t", "tree", "/dev/null")),
  );

  mkdirSync(join(dir, "package"));
  writeFileSync(join(dir, "package/package.json"), '{"name": "private-pkg", "version": "1.0.0"}');
  writeFileSync(join(dir, "package/index.js"), 'module.exports = "from the private registry"');
  const tarball = execFileSync("tar", ["-cz", "package"], { cwd: dir });

  const site = { token, seen: [], streams: [], git, certificate: join(dir, "cert.pem") };
  const routes = {
    "/private-pkg": (_request, response) => {
      const dist = { tarball: `${site.url}/private-pkg.tgz`, shasum: createHash("sha1").update(tarball).digest("hex") };
      const versions = { "1.0.0": { name: "private-pkg", version: "1.0.0", dist } };
      response.end(JSON.stringify({ name: "private-pkg", "dist-tags": { latest: "1.0.0" }, versions }));
    },
    "/private-pkg.tgz": (_request, response) => response.end(tarball),
    "/echo": ({ headers }, response) =>
      response
        .writeHead(200, { "content-encoding": "gzip", "x-token": site.token })
        .end(gzipSync(JSON.stringify(headers))),
    "/events": (_request, response) => {
      response.writeHead(200, { "content-type": "text/event-stream" }).write("data: first\n\n");
      site.streams.push(response);
    },
  };

  const tls = { key: readFileSync(join(dir, "key.pem")), cert: readFileSync(site.certificate) };
  const server = createServer(tls, (request, response) => {
    const [scheme, given = ""] = (request.headers.authorization ?? "").split(" ");
    const credential = scheme === "Basic" ? atob(given).split(":")[1] : given;
    site.seen.push(credential);
    if (credential !== site.token) return response.writeHead(401, { "www-authenticate": "Basic" }).end("who are you?");
    if (request.url.startsWith("/repo.git/")) return serveGit(dir, request, response);
    return routes[request.url] ? routes[request.url](request, response) : response.end("welcome");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `localhost:${server.address().port}`;
  return Object.assign(site, {
    host,
    url: `https://${host}`,
    async close() {
      server.closeAllConnections();
      await once(server.close(), "close");
      rmSync(dir, { recursive: true });
    },
  });
}

async function serveGit(root, request, response) {
  const [PATH_INFO, QUERY_STRING = ""] = request.url.split("?");
  const { "content-type": CONTENT_TYPE, "content-encoding": HTTP_CONTENT_ENCODING } = request.headers;
  const asked = { PATH_INFO, QUERY_STRING, CONTENT_TYPE, HTTP_CONTENT_ENCODING, REQUEST_METHOD: request.method };
  const env = {
    ...asked,
    PATH: process.env.PATH,
    GIT_PROJECT_ROOT: root,
    GIT_HTTP_EXPORT_ALL: "1",
    REMOTE_USER: "test",
  };
  const backend = spawn("git", ["http-backend"], { env });
  request.pipe(backend.stdin.on("error", () => {}));
  const answer = await buffer(backend.stdout);
  const end = answer.indexOf("\r\n\r\n");
  response.setHeader("content-type", /^Content-Type: (.*)/im.exec(answer.subarray(0, end))?.[1] ?? "text/plain");
  response.end(answer.subarray(end + 4));
}
