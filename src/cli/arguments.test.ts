import { expect, test } from "vitest";
import { timeoutMs, variables } from "./arguments.js";

test("a timeout takes a unit, and is in seconds without one", () => {
  const texts = ["500ms", "90", "1.5s", "10m", "2h", "7d"];
  expect(texts.map(timeoutMs)).toEqual([500, 90_000, 1500, 600_000, 7_200_000, 604_800_000]);
});

test.each(["", "0", "-1", "8d", "1e3", "10 minutes", "0.1ms"])("the timeout %j is refused", (text) => {
  expect(() => timeoutMs(text)).toThrow("Give a time such as 90s");
});

test("a variable's value may be empty or hold an equals sign, and the last one given wins", () => {
  const given = ["A=1", "B=", "A=x=y"].reduce((earlier, text) => variables(text, earlier), {});
  expect(given).toEqual({ A: "x=y", B: "" });
  for (const text of ["A", "=1"]) expect(() => variables(text)).toThrow("NAME=VALUE");
});
