import { lstatSync, mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { refusal } from "../../contract/errors.js";
import { unpackedImage } from "../machine.js";

/** Gives an unpacked image the two parts of a layer. Both paths must be in the view that follows no symlink. */
export function moveImage(draft: string, layer: string): void {
  const tree = join(draft, "root", unpackedImage);
  if (![tree, join(tree, "usr")].every((dir) => lstatSync(dir, { throwIfNoEntry: false })?.isDirectory())) {
    throw refusal("image_damaged", {
      detail: "The image's /usr is not a directory, which a workspace needs it to be.",
      remedy: "Nothing was stored. Use another image.",
    });
  }
  renameSync(tree, join(layer, "root"));
  renameSync(join(layer, "root/usr"), join(layer, "usr"));
  mkdirSync(join(layer, "root/usr"));
}
