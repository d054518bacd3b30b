import type { Brought } from "../contract/code-schemas.js";
import { textOf } from "./bytes.js";
import type { LateWrite } from "./displaced.js";
import type { Decision } from "./transfer.js";

export const changeOf = ({ path, onDisk, target, result }: Decision): Brought["changed"][number] => ({
  path: textOf(path),
  status: !result ? "deleted" : onDisk || target ? "modified" : "added",
});

export const conflictsOf = (steps: Decision[]): Brought["conflicts"] =>
  steps.flatMap(({ path, conflict, copy }) =>
    conflict ? { path: textOf(path), kind: conflict, copy: copy && textOf(copy) } : [],
  );

export const lateWritesOf = (late: LateWrite[]): Brought["late_writes"] =>
  late.map(({ path, copy }) => ({ path: textOf(path), copy }));
