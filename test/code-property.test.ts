import { testSequences } from "./support/sync-property/sequence.js";

// `npm run test:heavy` has fifty more, and the stress runs 2,000 with a new seed.
testSequences(1, 1, 4);
