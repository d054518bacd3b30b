import { expect, test } from "vitest";
import { Lockout } from "./lockout.js";

test("a right code does not wipe the count of wrong ones, and locks only its source", () => {
  const lockout = new Lockout(300_000);
  for (let guess = 0; guess < 5; guess++) {
    lockout.attempt("guesser")();
    lockout.attempt("guesser");
  }
  expect(() => lockout.attempt("guesser")).toThrow("pairing_locked");
  expect(() => lockout.attempt("neighbour")).not.toThrow();
});

test("guesses from many addresses lock everyone", () => {
  const lockout = new Lockout(300_000);
  for (let source = 0; source < 50; source++) lockout.attempt(`source ${source}`);
  expect(() => lockout.attempt("new")).toThrow("pairing_locked");
});
