import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";

const dir = "test/fixtures/vite-app";

/** A Vite and React project, as the text of each file by its path. */
export const viteApp = Object.fromEntries(
  readdirSync(dir, { recursive: true })
    .filter((path) => statSync(join(dir, path)).isFile())
    .map((path) => [path, readFileSync(join(dir, path), "utf8")]),
);
