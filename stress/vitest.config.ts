import { defineConfig } from "vitest/config";

const limitMs = (process.env.STRESS_SHORT ? 4 : 45) * 60_000;

export default defineConfig({
  test: {
    include: ["stress/*.stress.ts"],
    globalSetup: "test/support/global-setup.ts",
    // One part's load would pass for a fault in another.
    fileParallelism: false,
    reporters: "verbose",
    // Every loop is bounded, so a part that reaches this has hung.
    testTimeout: limitMs,
    hookTimeout: 120_000,
  },
});
