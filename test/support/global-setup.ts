import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Builds the program where a normal user can read it too, which a checkout in root's home is not. */
export default function setup() {
  const dir = mkdtempSync(join(tmpdir(), "coppice-build-"));
  chmodSync(dir, 0o755);
  execFileSync(process.execPath, ["scripts/build.js", join(dir, "dist")], { stdio: "inherit" });
  cpSync("package.json", join(dir, "package.json"));
  for (const name of ["koffi", "@koromix", "libsql", "@libsql", "@neon-rs", "detect-libc"]) {
    cpSync(join("node_modules", name), join(dir, "node_modules", name), { recursive: true });
  }
  execFileSync("chmod", ["-R", "a+rX", dir]);
  process.env.COPPICE_TEST_BUILD = dir;
  // A push or an apply through the SDK keeps its records there.
  process.env.COPPICE_HOME = join(dir, "client");
  // Node parses these at each start, which triples its cost. The server reads curl's variable too.
  if (process.env.NODE_EXTRA_CA_CERTS) process.env.CURL_CA_BUNDLE = process.env.NODE_EXTRA_CA_CERTS;
  delete process.env.NODE_EXTRA_CA_CERTS;
  // It holds the shared images by then, which Node takes many times as long to delete.
  return () => void execFileSync("rm", ["-rf", dir]);
}
