import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdtempSync, renameSync } from "node:fs";
import { join } from "node:path";

const link = (from, to, paths) => execFileSync("cp", ["-al", "--parents", ...paths, to], { cwd: from });

/**
 * Building the image is half the cost of a first start, so homes that would build the same one share it, with the
 * certificate authority that it holds. A server replaces an image that does not fit, so a wrong guess only costs time.
 */
export function imageCache({ mode, env, home, dir }) {
  const bearing = Object.entries(env).filter(([name]) => /^PATH$|cert|proxy|egress|npm|apt|rustup/i.test(name));
  const key = createHash("sha256")
    .update(JSON.stringify([mode, bearing]))
    .digest("hex")
    .slice(0, 12);
  const cached = join(process.env.COPPICE_TEST_BUILD, `image-${key}`);
  const parts = ["disk/images", "broker-ca.pem"];
  return {
    seed() {
      if (!existsSync(cached)) return;
      execFileSync("install", ["-d", "-m700", home]);
      execFileSync("chown", [`--reference=${dir}`, home]);
      link(cached, home, parts);
    },
    keep() {
      if (existsSync(cached)) return;
      const draft = mkdtempSync(`${cached}-`);
      link(home, draft, parts);
      try {
        renameSync(draft, cached);
      } catch {
        // Another test file was first.
      }
    },
  };
}
