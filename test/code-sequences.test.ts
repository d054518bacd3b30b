import { testSequences } from "./support/sync-property/sequence.js";

testSequences(1, 5, 54);
