// npm run stress -- [--seed N] [--short] [--sequence N] [PART...]
import { spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { readdirSync, readlinkSync } from "node:fs";
import { parseArgs } from "node:util";

const suffix = ".stress.ts";
const known = readdirSync("stress")
  .filter((name) => name.endsWith(suffix))
  .map((name) => name.slice(0, -suffix.length));

function refuse(why) {
  console.error(
    `${why}\nUsage: npm run stress -- [--seed N] [--short] [--sequence N] [PART...]\nThe parts: ${known.join(", ")}.`,
  );
  process.exit(2);
}

function readArguments() {
  try {
    return parseArgs({
      allowPositionals: true,
      options: { seed: { type: "string" }, short: { type: "boolean" }, sequence: { type: "string" } },
    });
  } catch (error) {
    refuse(error.message);
  }
}

const { values, positionals } = readArguments();
const { seed = String(randomInt(1e9)), short, sequence = "" } = values;
if (!/^\d{1,9}$/.test(seed)) refuse("A seed is a whole number of at most nine digits.");
if (!/^\d*$/.test(sequence)) refuse("A sequence is named by its number.");
for (const part of positionals) if (!known.includes(part)) refuse(`There is no part called ${part}.`);

console.log(`Seed ${seed}`);
const files = positionals.map((part) => `stress/${part}${suffix}`);
const vitest = ["node_modules/vitest/vitest.mjs", "run", "--config", "stress/vitest.config.ts", ...files];
const env = { ...process.env, STRESS_SEED: seed, STRESS_SHORT: short ? "1" : "", STRESS_SEQUENCE: sequence };
// A namespace of the run's own, for the small disks that it mounts.
const [command, ...args] = [...(process.getuid() === 0 ? ["unshare", "--mount"] : []), process.execPath, ...vitest];
env.STRESS_HOST_NAMESPACE = readlinkSync("/proc/self/ns/mnt");
const { status } = spawnSync(command, args, { stdio: "inherit", env });
const again = ["npm run stress -- --seed", seed, ...(short ? ["--short"] : []), ...positionals].join(" ");
console.log(status === 0 ? `Passed with seed ${seed}.` : `Failed. To make the same choices again: ${again}`);
process.exit(status ?? 1);
