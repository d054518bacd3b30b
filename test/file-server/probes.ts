// Takes the place of the helper's table. These are as careless as an operation could be, so that only the helper's
// confinement and deadlines stand between them and a hostile guest.
import { createHash } from "node:crypto";
import fs from "node:fs";
import { refusal } from "../../src/contract/errors.js";
import { operations } from "../../src/sync/operations.js";

const pause = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

export const table = {
  ...operations,
  sync: ([method, ...args]) => fs[`${method}Sync`](...args),
  pooled: ([method, ...args]) => fs.promises[method](...args),
  echo: (value) => value,
  pid: () => process.pid,
  refuse: () => Promise.reject(refusal("name_taken", { detail: "On purpose." })),
  uncloneable: () => () => {},
  never: () => new Promise(() => {}),
  hoard: (bytes) => Buffer.alloc(bytes, 1).length,

  /** Leaves word at `path` of how its input ended. */
  async digest({ path, after }, input) {
    const hash = createHash("sha256");
    let chunks = 0;
    while (after && !fs.existsSync(after)) await new Promise((resolve) => setTimeout(resolve, 10));
    try {
      for await (const chunk of input) {
        hash.update(chunk);
        if (++chunks === 1) fs.writeFileSync(path, "reading");
      }
      fs.writeFileSync(path, "ended");
    } catch (error) {
      fs.writeFileSync(path, "threw");
      throw error;
    }
    return { chunks, digest: hash.digest("hex") };
  },

  /** One turn that lasts for as long as `wait` exists. Each later turn would add a "+". */
  async halves({ path, wait }, input) {
    fs.writeFileSync(path, "first");
    while (wait && fs.existsSync(wait)) pause(5);
    fs.appendFileSync(path, " second");
    for await (const _ of input) fs.appendFileSync(path, "+");
  },
};
