// Measures Coppice beside a baseline in the same run. `npm run bench -- [--json] [NAME...]`; docs/performance.md.
import { parseArgs } from "node:util";
import { startServer } from "./support/server.js";

const suites =
  "commands attempts starts idle images forks services links transfers network gateway accounts dashboard".split(" ");

const { values, positionals } = parseArgs({ options: { json: { type: "boolean" } }, allowPositionals: true });
const unknown = positionals.find((name) => !suites.includes(name));
if (unknown) throw new Error(`There is no benchmark "${unknown}". Choose from: ${suites.join(", ")}.`);

const round = (value) => Number(value.toPrecision(3));

const rows = [];
for (const name of positionals.length ? positionals : suites) {
  console.error(`Measuring ${name}`);
  const { measure } = await import(`./${name}.js`);
  const server = await startServer();
  const measured = await measure(server).finally(() => server.close());
  for (const { work, ours, baseline } of measured) console.error(`  ${work}: ${round(ours)} to ${round(baseline)}`);
  rows.push(...measured);
}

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

if (values.json) console.log(JSON.stringify({ results }));
else {
  console.log("| Work | Median | 99th | Baseline | Ratio | Goal |\n| --- | --- | --- | --- | --- | --- |");
  for (const { work, unit, ours, p99, against, baseline, ratio, goal, met } of results) {
    console.log(
      `| ${work} | ${ours} ${unit} | ${p99 ? `${p99} ms` : ""} | ${against}: ${baseline} ${unit} | ${ratio} | ${goal}${met ? "" : ": MISSED"} |`,
    );
  }
}
