import { execFileSync } from "node:child_process";
import { createReadStream } from "node:fs";
import { join } from "node:path";
import { debianImageDir, ensureDebianImage } from "../scripts/setup/debian-image.js";
import { sh } from "./support/server.js";
import { medians, timed } from "./support/timing.js";

export async function measure({ client, dir }) {
  ensureDebianImage();
  const archive = join(dir, "debian.tar");
  execFileSync("tar", ["-cf", archive, "-C", debianImageDir, "."]);
  const { size_bytes } = await client.images.import(createReadStream(archive), "debian");
  const prepared = await client.create({ image: "debian" });
  await sh(prepared, "mkdir files; cd files; head -c 200M /dev/urandom | split -b 4096 -a 5");
  await client.templates.save("prepared", prepared.id);
  await prepared.delete();

  const create = (options) => async () => {
    let workspace;
    const ms = await timed(async () => {
      workspace = await client.create(options);
      await sh(workspace, "echo up");
    });
    await workspace.pause();
    return ms;
  };
  const common = { unit: "ms", against: "from `host`", atMost: 1.2 };
  const against = (options) => medians(60, { ours: create(options), baseline: create({}) });
  return [
    {
      work: `Create to first output, from an image of ${Math.round(size_bytes / 2 ** 20)} MiB`,
      ...common,
      ...(await against({ image: "debian" })),
    },
    { work: "The same from a template of 50,000 files on it", ...common, ...(await against({ template: "prepared" })) },
  ];
}
