export async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

export function percentile(samples, share) {
  return samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * share) - 1];
}

/**
 * The median of each measure, and as `p99` the 99th percentile of `ours`. They take turns, so that a noisy moment costs
 * all alike; the first fifth warms up.
 */
export async function medians(rounds, measures) {
  const samples = Object.fromEntries(Object.keys(measures).map((name) => [name, []]));
  for (let round = -Math.ceil(rounds / 5); round < rounds; round++) {
    for (const [name, measure] of Object.entries(measures)) {
      const value = await measure();
      if (round >= 0) samples[name].push(value);
    }
  }
  const middles = Object.entries(samples).map(([name, values]) => [name, percentile(values, 0.5)]);
  return { ...Object.fromEntries(middles), p99: percentile(samples.ours, 0.99) };
}
