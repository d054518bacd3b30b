export const round = (value) => Number(value.toPrecision(3));

/** Prints each row beside its baseline and its goal. */
export function report(rows, { json }) {
  const results = rows.map(({ work, unit, ours, p99, baseline, against, atMost, atLeast }) => {
    const ratio = ours / baseline;
    const [goal, met] = atMost ? [`at most ${atMost}`, ratio <= atMost] : [`at least ${atLeast}`, ratio >= atLeast];
    // Of a rate, the highest round says nothing.
    const tail = unit === "ms" && p99 ? round(p99) : null;
    return {
      work,
      unit,
      ours: round(ours),
      p99: tail,
      against,
      baseline: round(baseline),
      ratio: round(ratio),
      goal,
      met,
    };
  });

  if (json) console.log(JSON.stringify({ results }));
  else {
    console.log("| Work | Median | 99th | Baseline | Ratio | Goal |\n| --- | --- | --- | --- | --- | --- |");
    for (const { work, unit, ours, p99, against, baseline, ratio, goal, met } of results) {
      console.log(
        `| ${work} | ${ours} ${unit} | ${p99 ? `${p99} ms` : ""} | ${against}: ${baseline} ${unit} | ${ratio} | ${goal}${met ? "" : ": MISSED"} |`,
      );
    }
  }
}
