/** Like `Promise.all`, but it fails only once all have ended, so that no git is still at work when a lock is let go. */
export async function together<const All extends readonly unknown[]>(all: All) {
  await Promise.allSettled(all);
  return Promise.all(all);
}
