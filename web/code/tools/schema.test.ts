import { expect, test } from "vitest";
import { stringifyExact } from "../../../src/contract/exact-json.js";
import { argumentsOf, parametersOf, shown } from "./schema.js";

const read = (schema, text, required = []) =>
  argumentsOf(parametersOf({ properties: { field: schema }, required }), new Map([["field", text]]));
const texts = { type: "array", items: { type: "string" } };

test.each([
  [{ type: "string" }, " 12\n", " 12\n"],
  [{ type: "number" }, " 1.5 ", 1.5],
  [{ anyOf: [{ type: "integer" }, { type: "null" }] }, "0", 0],
  [{ type: ["boolean", "null"] }, "1", false],
  [{ enum: ["one", 2] }, "1", 2],
  [texts, "[\r\n-f\r\na b\r\n", ["[", "-f", "a b"]],
  [texts, "true", ["true"]],
  [texts, '["a\\nb", ""]', ["a\nb", ""]],
  [{ type: "object" }, '{"a": 1}', { a: 1 }],
  [{ anyOf: [{ type: "string" }, texts] }, "app-*", "app-*"],
  [{ $ref: "#/$defs/point" }, '{"x": 1}', { x: 1 }],
  [null, "[1]", [1]],
])("under %j, %j is %j", (schema, text, value) => {
  expect(read(schema, text)).toEqual({ field: value });
});

test("an empty field is left out, and one at fault is named", () => {
  expect(read({ type: "number" }, " ")).toEqual({});
  expect(() => read({ type: "string" }, "", ["field"])).toThrow("`field` is required");
  expect(() => read({ type: "integer" }, "1.5")).toThrow("`field` must be a whole number");
  expect(() => read({ type: "object" }, "{a}")).toThrow("`field` is not JSON");
});

test.each(["integer", "number", undefined])("a long id in a field of type %s keeps its digits", (type) => {
  const given = read({ type }, " 7205759403792793607 ");
  expect([stringifyExact(given), shown(given.field)]).toEqual(['{"field":7205759403792793607}', "7205759403792793607"]);
});
