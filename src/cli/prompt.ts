import { createInterface } from "node:readline/promises";

/** Asks a person at a terminal. With nobody there, the answer is no. `usual` is what Enter alone means. */
export async function agrees(question: string, usual: "yes" | "no" = "no"): Promise<boolean> {
  if (!process.stdin.isTTY) return false;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<string>((resolve) => terminal.once("close", () => resolve("n")));
  const asked = terminal.question(`${question} ${usual === "yes" ? "[Y/n]" : "[y/N]"} `);
  const answer = await Promise.race([asked, closed]).finally(() => terminal.close());
  return /^(y|yes)$/i.test(answer.trim() || usual);
}

/** Whether a question that is not essential would be seen and could be answered. */
export const canAsk = () => Boolean(process.stdin.isTTY && process.stderr.isTTY);
