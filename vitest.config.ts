import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["src/**/*.test.ts", "web/**/*.test.ts", "test/**/*.test.ts"],
    exclude: ["test/package"],
    globalSetup: "test/support/global-setup.ts",
    // A fresh worker for each file would load the SDK, Playwright and the rest again: a tenth of the whole run.
    isolate: false,
    setupFiles: "test/support/between-files.ts",
    // Generous, since no test measures speed: a test that reaches these has hung.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // More than two cores can run, since tests spend much of their time waiting.
    maxWorkers: 4,
  },
});
