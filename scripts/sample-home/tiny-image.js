import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** An archive as `docker save` writes one, of this machine's /bin/sh and its libraries. Its MARK is "tiny". */
export function tinyImage() {
  const dir = mkdtempSync(join(tmpdir(), "coppice-tiny-"));
  const put = (path, content) => {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content, { mode: 0o755 });
  };
  const tar = (from, ...names) =>
    execFileSync("tar", ["-c", "--owner=0", "--group=0", "-C", join(dir, from), ...names], { maxBuffer: 2 ** 26 });
  try {
    const libraries = execFileSync("ldd", ["/bin/sh"], { encoding: "utf8" }).match(/\/\S+/g);
    for (const file of ["/bin/sh", ...libraries]) put(`files${file}`, readFileSync(file));
    put("files/etc/passwd", "root:x:0:0::/root:/bin/sh\n");
    mkdirSync(join(dir, "files/root"));
    const layer = tar("files", ".");
    const rootfs = { type: "layers", diff_ids: [`sha256:${createHash("sha256").update(layer).digest("hex")}`] };
    const architecture = process.arch === "x64" ? "amd64" : process.arch;
    put("layer.tar", layer);
    put("config.json", JSON.stringify({ os: "linux", architecture, config: { Env: ["MARK=tiny"] }, rootfs }));
    put("manifest.json", JSON.stringify([{ Config: "config.json", Layers: ["layer.tar"] }]));
    return tar(".", "manifest.json", "config.json", "layer.tar");
  } finally {
    rmSync(dir, { recursive: true });
  }
}
