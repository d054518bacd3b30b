import { createHash } from "node:crypto";

export const seed = Number(process.env.STRESS_SEED ?? 1);
/** The form that CI runs. */
export const short = Boolean(process.env.STRESS_SHORT);

/** Numbers in [0, 1) that the key decides. */
export function seeded(key) {
  let drawn = 0;
  const random = () => createHash("sha256").update(`${key} ${drawn++}`).digest().readUInt32BE() / 2 ** 32;
  /** A whole number in [0, limit). */
  const below = (limit) => Math.floor(random() * limit);
  return Object.assign(random, { below, pick: (choices) => choices[below(choices.length)] });
}

/** Numbers that the seed and the name decide. Work that runs beside other work needs its own. */
export const randomFor = (name) => seeded(`${seed} ${name}`);

export const random = randomFor("");
