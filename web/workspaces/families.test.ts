import fc from "fast-check";
import { expect, test } from "vitest";
import { familiesOf } from "./families.js";

test("the trees hold each wanted workspace and its ancestors once, under its parent, and nothing else", () => {
  const forests = fc.array(fc.record({ parent: fc.nat(40), wanted: fc.boolean() }), { maxLength: 60 });
  const property = fc.property(forests, (drawn) => {
    const all = drawn.map(({ parent }, id) => ({ id: String(id), parent_id: parent < id ? String(parent) : null }));
    const wanted = all.filter((_, id) => drawn[id].wanted);
    const needed = new Set(wanted);
    for (const one of needed) if (one.parent_id) needed.add(all[one.parent_id]);

    const flatten = ({ workspace, branches, leaves }, parent_id) => [
      { id: workspace.id, parent_id },
      ...leaves.map(({ id }) => ({ id, parent_id: workspace.id })),
      ...branches.flatMap((branch) => flatten(branch, workspace.id)),
    ];
    const placed = familiesOf(all, wanted).flatMap((family) => flatten(family, null));
    expect(placed.sort((one, other) => one.id - other.id)).toEqual(all.filter((one) => needed.has(one)));
  });
  fc.assert(property, { seed: 7, numRuns: 200 });
});
