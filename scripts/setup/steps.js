import { parseArgs } from "node:util";
import { ensureBuild } from "./build.js";
import { ensureDaemons } from "./daemons.js";
import { ensureDebianImage } from "./debian-image.js";
import { ensurePackages } from "./packages.js";
import { ensurePrograms } from "./programs.js";
import { ensureReleased } from "./released.js";

export async function setUp(manifest, args) {
  const flag = { type: "boolean" };
  const { values } = parseArgs({ args, options: { tests: flag, bench: flag, "debian-image": flag, yes: flag } });
  // First, because it may ask a question. Elsewhere than on Linux only the clients run, and they need no program.
  if (process.platform === "linux") await ensurePrograms(values);
  ensurePackages();
  if (process.platform === "linux" && values.tests) {
    ensureDaemons();
    ensureReleased();
    if (values["debian-image"]) ensureDebianImage();
  }
  ensureBuild(manifest);
}
