import { useSyncExternalStore } from "react";

const units = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });

function fromNow(atMs: number): string {
  const ms = atMs - Date.now();
  const [unit, length] = units.find(([, length]) => Math.abs(ms) >= length) ?? [];
  if (unit) return relative.format(Math.trunc(ms / length), unit);
  return ms > 5000 ? "in under 1m" : "just now";
}

function tick(onTick: () => void) {
  const timer = setInterval(onTick, 15_000);
  return () => clearInterval(timer);
}

/** How long ago, or how long to go. */
export function Time({ at }: { at: number }) {
  const text = useSyncExternalStore(tick, () => fromNow(at));
  const date = new Date(at);
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {text}
    </time>
  );
}
