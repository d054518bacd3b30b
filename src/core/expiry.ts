const longestTimerMs = 2 ** 31 - 1;

interface Watched {
  /** When it expires as things stand, if ever. @throws when it is over already. */
  expiresAtMs(): Promise<number | null | undefined>;
  /** Calls `changed` whenever that may have changed. Returns the function that stops listening. */
  onChange(changed: () => void): () => void;
}

/** Calls `end` once what is watched is over; soon, if it is so already. Returns the function that stops watching. */
export function whenExpired({ expiresAtMs, onChange }: Watched, end: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  let watching = true;
  const stop = () => {
    watching = false;
    clearTimeout(timer);
    unsubscribe();
  };
  const check = async () => {
    const leftMs = ((await expiresAtMs().catch(() => 0)) ?? Infinity) - Date.now();
    if (!watching) return;
    clearTimeout(timer);
    if (leftMs <= 0) {
      stop();
      end();
    } else if (leftMs < Infinity) timer = setTimeout(check, Math.min(leftMs, longestTimerMs));
  };
  const unsubscribe = onChange(check);
  void check();
  return stop;
}
