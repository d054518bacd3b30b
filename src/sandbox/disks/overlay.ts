import { chmodSync, chownSync, mkdirSync, openSync } from "node:fs";
import { join, relative } from "node:path";
import type { Ground } from "../image/grounds.js";
import { hasRedirects, type Identity, type Layout, parts } from "../layout.js";
import { O_PATH } from "../linux/libc.js";
import { detach, MS_NODEV, mount } from "../linux/mounts.js";

/** mount(2) reads one page of options, and silently drops the rest. */
const longestOptions = 4095;

/** Puts a guest's root together: a new draft, over layers, over the image. */
export class Overlays {
  /** Paths in options go through descriptors. That keeps them short, and free of commas and colons. */
  private readonly disk: string;
  private readonly shortUsr: string;

  constructor(
    private readonly layout: Layout,
    private readonly identity: Identity,
    private readonly usr: string,
  ) {
    this.disk = `/proc/self/fd/${openSync(layout.disk, O_PATH)}`;
    this.shortUsr = `/proc/self/fd/${openSync(usr, O_PATH)}`;
  }

  async mount(guest: string, layers: string[], ground: Ground["dirs"], target: string): Promise<void> {
    const { firstId } = this.identity;
    const draft = join(this.layout.drafts, guest);
    for (const part of parts) {
      mkdirSync(join(draft, `${part}-work`), { recursive: true, mode: 0o700 });
      mkdirSync(join(draft, part));
      chmodSync(join(draft, part), 0o755);
      chownSync(join(draft, part), firstId, firstId);
    }
    const short = (...path: string[]) => join(this.disk, relative(this.layout.disk, join(...path)));
    const options = (part: keyof typeof ground) => {
      const lower = layers.map((layer) => short(this.layout.layers, layer, part)).reverse();
      const bottom = ground[part].map((dir) => (dir === this.usr ? this.shortUsr : short(dir)));
      const text = [
        `lowerdir=${[...lower, ...bottom].join(":")}`,
        `upperdir=${short(draft, part)},workdir=${short(draft, `${part}-work`)}`,
        // With an index or metacopy, a draft would mean nothing once copied or used as a lower layer.
        "index=off,metacopy=off",
        // Package managers rename directories of lower layers, which takes redirects.
        hasRedirects(this.identity) ? "redirect_dir=on" : "userxattr",
      ].join(",");
      if (text.length > longestOptions) throw new Error(`${layers.length} layers are more than one mount can name`);
      return text;
    };
    await mount.async("overlay", target, "overlay", MS_NODEV, options("root"));
    try {
      await mount.async("overlay", join(target, "usr"), "overlay", MS_NODEV, options("usr"));
    } catch (error) {
      await detach(target);
      throw error;
    }
  }
}
