import { defineConfig } from "vitest/config";
import usual from "../../vitest.config.js";

/** Between them these use every table, and every query that is not plain SQL. Here their servers are on Postgres. */
const ofTheStore =
  "accounts batches code-list code-second-day external-saved gateway history jobs network-policy plans secrets shared-links templates";

export default defineConfig({
  test: {
    ...usual.test,
    include: ["test/fleet/*.test.ts", ...ofTheStore.split(" ").map((name) => `test/${name}.test.ts`)],
    exclude: [],
    globalSetup: ["test/support/global-setup.ts", "test/fleet/global-setup.ts"],
    maxWorkers: 3,
  },
});
