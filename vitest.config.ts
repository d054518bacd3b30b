import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** `npm run test:heavy` has these, which would take `npm test` past ten minutes on two cores. */
export const heavy = [
  "test/dashboard-*.test.ts",
  "test/full-stack.test.ts",
  "test/debian-image.test.ts",
  "test/layer-sequences.test.ts",
  "test/code-{sequences,branch,git-state,second-day}.test.ts",
  "test/upgrade.test.ts",
];

/** A long file that starts late leaves a core idle at the end. */
const longest =
  /\/(code-(push|pull|property|sequences)|layers|layer-sequences|upgrade|main-job|attempt-loop|authority|progress|restart|isolation|cli-server|login-ssh|images|dashboard-\w+|full-stack|debian-image)\.test/;

/** The unit tests are short, and so come last. */
class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rank = ({ moduleId, project }: TestSpecification) =>
      moduleId.startsWith(`${project.config.root}/test/`) ? (longest.test(moduleId) ? 0 : 1) : 2;
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    include: ["src/**/*.test.ts", "web/**/*.test.ts", "test/**/*.test.ts"],
    exclude: ["test/package", "test/fleet", "test/cluster", ...heavy],
    globalSetup: "test/support/global-setup.ts",
    // A fresh worker for each file would load the SDK, Playwright and the rest again: a tenth of the whole run.
    isolate: false,
    setupFiles: "test/support/between-files.ts",
    // Generous, since no test measures speed: a test that reaches these has hung.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // More than two cores can run, since tests spend much of their time waiting.
    maxWorkers: 4,
    sequence: { sequencer: LongestFirst },
  },
});
