import { operations } from "../../sync/operations.js";

/**
 * What the helper can do. Each runs after the `chroot`, so it may use `node:fs` and `node:crypto`, and must start no
 * program, look up no name and load no code.
 */
export const table = { ...operations };

export type Table = typeof table;
