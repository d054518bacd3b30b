import { resolve } from "node:path";
import { defineConfig } from "vitest/config";

export default defineConfig({
  // By this spelling, only the tests in test/ itself and in test/cluster import them.
  resolve: {
    alias: [{ find: /^\.\/support\/(server|git-server)\.js$/, replacement: resolve("test/cluster/support/$1.ts") }],
  },
  test: {
    include: ["test/main-job.test.ts", "test/cluster/*.test.ts"],
    globalSetup: "test/support/global-setup.ts",
    // They share one fleet, and break it.
    fileParallelism: false,
    testTimeout: 300_000,
    hookTimeout: 300_000,
  },
});
