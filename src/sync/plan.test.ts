import fc from "fast-check";
import { expect, test } from "vitest";
import { plan } from "./plan.js";
import { tellApart } from "./spellings.js";

const version = (digit, mode = "100644") => `${mode} ${String(digit).repeat(40)}`;
const actions = (steps) => steps.map(({ path, action, conflict }) => `${path} ${conflict ?? action}`);

test("on a disk that ignores case, a rename of case alone is made once, and never deletes the file under its new name", () => {
  const changes = new Map([
    ["web/Button.tsx", { before: version(1), after: "" }],
    ["web/button.tsx", { before: "", after: version(1) }],
  ]);
  const planned = (content, ...names) => {
    const found = new Map([...changes.keys()].map((path) => [path, { version: version(content) }]));
    tellApart(found, (dir) => (dir ? names : ["web"]));
    return actions(plan(changes, found)).map((action) => action.slice(4));
  };
  expect(planned(1, "Button.tsx")).toEqual(["Button.tsx delete", "button.tsx write"]);
  expect(planned(1, "BUTTON.tsx")).toEqual(["Button.tsx delete", "button.tsx write"]);
  expect(planned(1, "button.tsx")).toEqual(["Button.tsx keep", "button.tsx keep"]);
  expect(planned(2, "Button.tsx")).toEqual(["Button.tsx deleted_there", "button.tsx in_the_way"]);
  expect(planned(1, "Button.tsx", "button.tsx")).toEqual(["Button.tsx delete", "button.tsx keep"]);
});

test("a directory gives way to a file only if the plan deletes all that is in it", () => {
  const changes = new Map([
    ["d", { before: "", after: version(1) }],
    ["d/x", { before: version(2), after: "" }],
  ]);
  const holding = (inside) =>
    new Map([
      ["d", { version: "", obstacle: "d", inside }],
      ["d/x", { version: version(2) }],
    ]);
  expect(actions(plan(changes, holding(["d/x"])))).toEqual(["d/x delete", "d write"]);
  expect(actions(plan(changes, holding(["d/x", "d/mine"])))).toEqual(["d/x delete", "d in_the_way"]);
});

test("no content that either side has changed is dropped, unless it is a conflict or left for a merge", () => {
  const any = fc.oneof(
    fc.constant(""),
    fc
      .tuple(fc.integer({ min: 1, max: 3 }), fc.constantFrom("100644", "100755", "120000"))
      .map((parts) => version(...parts)),
  );
  const property = fc.property(any, any, any, (before, after, target) => {
    const [{ action, result }] = plan(new Map([["f", { before, after }]]), new Map([["f", { version: target }]]));
    const edited = [after, target].map((side) => side.slice(7)).filter((id) => id !== before.slice(7));
    if (action === "conflict") expect(result).toBe(target);
    else if (action === "merge") expect(new Set(edited).size).toBe(2);
    else for (const id of edited) expect(result.slice(7)).toBe(id);
    if (action === "write" || action === "delete") expect(result).not.toBe(target);
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});
