import { defineConfig } from "vitest/config";

/** Tests of the package as npm installs it. They reach it through the same support as the others reach the build. */
export default defineConfig({
  test: {
    include: ["test/package/*.test.ts"],
    globalSetup: "test/package/global-setup.ts",
    testTimeout: 180_000,
    hookTimeout: 180_000,
    maxWorkers: 3,
  },
});
