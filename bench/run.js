// Measures Coppice beside a baseline in the same run. `npm run bench -- [--json] [NAME...]`; docs/performance.md.
import { parseArgs } from "node:util";
import { startServer } from "./support/server.js";
import { report, round } from "./support/table.js";

const suites =
  "commands attempts starts idle images forks code services links transfers network gateway accounts dashboard".split(
    " ",
  );

const { values, positionals } = parseArgs({ options: { json: { type: "boolean" } }, allowPositionals: true });
const unknown = positionals.find((name) => !suites.includes(name));
if (unknown) throw new Error(`There is no benchmark "${unknown}". Choose from: ${suites.join(", ")}.`);

const rows = [];
for (const name of positionals.length ? positionals : suites) {
  console.error(`Measuring ${name}`);
  const { measure } = await import(`./${name}.js`);
  const server = await startServer();
  const measured = await measure(server).finally(() => server.close());
  for (const { work, ours, baseline } of measured) console.error(`  ${work}: ${round(ours)} to ${round(baseline)}`);
  rows.push(...measured);
}

report(rows, values);
