import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createReadStream, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** Serves a repository with these files, on the branch main, over git's plain-files HTTP protocol. */
export async function serveRepo(files, { host = "127.0.0.1", port = 0 } = {}) {
  const dir = mkdtempSync(join(tmpdir(), "coppice-repo-"));
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
  const git = (...args) => execFileSync("git", [...identity, ...args], { cwd: dir, encoding: "utf8" }).trim();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
  }
  git("init", "--quiet", "--initial-branch=main");
  git("add", "--all");
  git("commit", "--quiet", "--message=Start");

  const server = createServer((request, response) => {
    const { pathname } = new URL(request.url, "http://repo");
    if (!pathname.startsWith("/repo.git/")) return response.writeHead(404).end();
    if (pathname.endsWith("/info/refs")) git("update-server-info");
    createReadStream(join(dir, ".git", pathname.slice("/repo.git/".length)))
      .on("error", () => response.writeHead(404).end())
      .pipe(response);
  });
  await once(server.listen(port, host), "listening");
  const allow = `${host}:${server.address().port}`;
  return {
    url: `http://${allow}/repo.git`,
    allow,
    dir,
    git,
    async close() {
      server.closeAllConnections();
      await once(server.close(), "close");
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
