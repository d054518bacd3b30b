// Measures the fleet that runs on the test cluster, from its network. `npm run bench:fleet`; docs/fleet-sizing.md.
import { connectOwner, restore, upgrade } from "../../test/cluster/support/fleet.js";
import { report, round } from "../support/table.js";
import { measureCosts } from "./costs.js";
import { measureScale } from "./scale.js";
import { measureSpeed } from "./speed.js";

const parts = { speed: measureSpeed, costs: measureCosts, scale: measureScale };

export async function measureFleet(...names) {
  const unknown = names.find((name) => !Object.hasOwn(parts, name));
  if (unknown) throw new Error(`There is no benchmark "${unknown}". Choose from: ${Object.keys(parts).join(", ")}.`);
  await restore();
  // The tests shorten these.
  await upgrade({ env: { COPPICE_NODE_LEASE_SECS: "", COPPICE_CAPTURE_SECS: "" } }, { atOnce: true });
  const { client } = await connectOwner();
  const rows = [];
  for (const name of names.length > 0 ? names : Object.keys(parts)) {
    console.error(`Measuring ${name}`);
    for (const { id } of await client.list()) await client.workspace(id).delete();
    rows.push(...(await parts[name](client)));
  }
  report(
    rows.filter(({ against }) => against),
    {},
  );
  console.log("\n| Cost | Measured |\n| --- | --- |");
  for (const { work, ours, unit, against } of rows)
    if (!against) console.log(`| ${work} | ${`${round(ours)} ${unit}`.trim()} |`);
}
