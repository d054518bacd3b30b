import { refusal } from "../../contract/errors.js";

const fromOneSource = 5;
/** One machine can use many addresses. */
const fromAll = 50;

export type WrongAttempts = [source: string, { count: number; until: number }][];

/** Turns guessers away. Wrong attempts are forgotten `lockMs` after a source's last one. */
export class Lockout {
  private readonly wrong: Map<string, WrongAttempts[number][1]>;

  constructor(
    private readonly lockMs: number,
    earlier: WrongAttempts = [],
  ) {
    this.wrong = new Map(earlier);
  }

  get attempts(): WrongAttempts {
    return [...this.wrong];
  }

  /**
   * Counts an attempt as wrong before it is checked, so that attempts made at once gain nothing.
   * @returns the function to call if it was right.
   */
  attempt(source: string): () => void {
    const now = Date.now();
    for (const [key, { until }] of this.wrong) if (until <= now) this.wrong.delete(key);
    const all = [...this.wrong.values()];
    const own = this.wrong.get(source) ?? { count: 0, until: now };
    const lockedBy =
      own.count >= fromOneSource ? [own] : all.reduce((sum, { count }) => sum + count, 0) >= fromAll ? all : [];
    if (lockedBy.length > 0) {
      throw refusal("pairing_locked", { retry_after_ms: Math.min(...lockedBy.map(({ until }) => until)) - now });
    }
    this.wrong.set(source, { count: own.count + 1, until: now + this.lockMs });
    // Only this attempt: a guesser with codes of their own could otherwise wipe the count between guesses.
    return () => {
      const counted = this.wrong.get(source);
      if (counted && --counted.count === 0) this.wrong.delete(source);
    };
  }
}
