import { installed } from "./installed.js";

// `npm test` runs this job on the Node that runs the tests.
process.env.COPPICE_TEST_NODE ??= installed.node22;
await import("../main-job.test.js");
