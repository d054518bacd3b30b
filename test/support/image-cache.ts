import { createHash } from "node:crypto";
import {
  chmodSync,
  chownSync,
  existsSync,
  linkSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { join } from "node:path";

/**
 * Building the image is half the cost of a first start, so homes that would build the same one share it, with the
 * certificate authority that it holds. It has thousands of files, so a home gets a symlink. A server replaces an image
 * that does not fit, so a wrong guess only costs time.
 */
export function imageCache({ mode, env, home, dir }, node) {
  const bearing = Object.entries(env).filter(([name]) => /^PATH$|cert|_proxy$|npm|apt|rustup/i.test(name));
  const key = createHash("sha256")
    .update(JSON.stringify([mode, node, bearing]))
    .digest("hex")
    .slice(0, 12);
  const cached = join(process.env.COPPICE_TEST_BUILD, `image-${key}`);
  const images = join(home, "disk/images");
  const authority = "broker-ca.pem";
  return {
    /** Call it while there is no home. */
    seed() {
      if (!existsSync(cached)) return;
      mkdirSync(images, { recursive: true, mode: 0o700 });
      const { uid, gid } = statSync(dir);
      for (const made of [home, join(home, "disk"), images]) chownSync(made, uid, gid);
      const [name] = readdirSync(cached).filter((name) => name !== authority);
      symlinkSync(join(cached, name), join(images, name));
      linkSync(join(cached, authority), join(home, authority));
    },
    /** Call it before any guest stands on the image. */
    keep() {
      // A test may have given the server a disk that only it can see.
      if (existsSync(cached) || !existsSync(images)) return;
      const [name] = readdirSync(images);
      const draft = mkdtempSync(`${cached}-`);
      chmodSync(draft, 0o755);
      renameSync(join(images, name), join(draft, name));
      symlinkSync(join(draft, name), join(images, name));
      linkSync(join(home, authority), join(draft, authority));
      try {
        symlinkSync(draft, cached);
      } catch {
        // Another test file was first.
      }
    },
  };
}
