import { setImmediate } from "node:timers/promises";

const turnMs = 20;

/** For a long loop of blocking calls. In a workspace, a snapshot or a pause gets in only while it rests. */
export function pacer() {
  let began = performance.now();
  return {
    isDue: () => performance.now() - began > turnMs,
    async rest() {
      await setImmediate();
      began = performance.now();
    },
  };
}
