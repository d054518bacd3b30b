import { shellWords } from "../../src/contract/wording.js";
import type { JobSummary } from "../../src/sdk/index.js";
import { visibleLines } from "./visible.js";

export const inShell = (line: string) => ["sh", "-c", line];

/** A script as it was typed, without the shell that was asked to run it. */
export function commandText(argv: string[]): string {
  const [program = "", flag = "", script] = argv;
  const isScript = argv.length === 3 && script && /^(\/bin\/)?(ba)?sh$/.test(program) && /^-[le]*c$/.test(flag);
  return visibleLines(isScript ? script : shellWords(argv));
}

export function verdictOf({ outcome }: Pick<JobSummary, "outcome">) {
  if (!outcome) return "running";
  return outcome.exit_code === 0 && !outcome.ended_by ? "passed" : "failed";
}
