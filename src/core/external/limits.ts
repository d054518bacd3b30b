import { z } from "zod";

const MiB = 1024 * 1024;

/** What an external server can make Coppice hold. */
export const bounds = {
  messageBytes: 32 * MiB,
  /** Text on stdout that is no message, between two messages. */
  noiseLength: MiB,
  listingLength: 8 * MiB,
  tools: 2000,
} as const;

export const defaultCallMs = 60_000;

export type Patience = ReturnType<typeof readPatience>;

export function readPatience(env: NodeJS.ProcessEnv) {
  const ms = (name: string, fallback: number) => {
    const { data } = z.coerce
      .number()
      .int()
      .min(1)
      .max(86_400_000)
      .safeParse(env[name] || fallback);
    if (data) return data;
    throw new Error(`${name} is "${env[name]}". Set it to a number of milliseconds, up to a day, or unset it.`);
  };
  const answerMs = ms("COPPICE_EXTERNAL_ANSWER_MS", 10_000);
  const checkMs = ms("COPPICE_EXTERNAL_CHECK_MS", 30_000);
  return {
    /** For a test, and for the tool list of a server that is up. */
    answerMs,
    /** For a saved server's start, which may begin with a download. */
    startMs: 12 * answerMs,
    /** Between two looks at a server that is up. */
    checkMs,
    retryMs: (failures: number) => Math.min((checkMs / 60) * 2 ** failures, checkMs),
  };
}
