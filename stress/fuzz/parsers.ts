import { Worker } from "node:worker_threads";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { short } from "../support/run.js";
import { check, mutate, mutations } from "./mutations.js";
import { parsers } from "./parser-table.js";

const inputsPerParser = short ? 200 : 2000;
const parserCpuMs = 3000;

/** Only another thread can end a loop, or a regular expression, that never yields. */
const watchdogSource = `
let timer;
require("node:worker_threads").parentPort.on("message", (input) => {
  clearTimeout(timer);
  timer = setTimeout(() => {
    require("node:fs").writeSync(2, "A parser hangs: " + JSON.stringify(input) + "\\n");
    process.kill(process.pid, "SIGKILL");
  }, 60000);
});`;

describe("a parser gives a result or its own kind of error, in time", () => {
  let watchdog;
  beforeAll(() => {
    watchdog = new Worker(watchdogSource, { eval: true });
  });
  afterAll(() => watchdog.terminate());

  test.each(Object.entries(parsers))("%s", async (name, { samples, parse, refuses, mostBytes = 256 * 1024 }) => {
    for (const sample of samples) await parse(Buffer.from(sample));
    const survives = async (index, steps) => {
      const data = mutate(samples[index], steps, mostBytes);
      watchdog.postMessage([name, index, steps]);
      const before = process.cpuUsage();
      try {
        await parse(data);
      } catch (error) {
        if (!refuses?.(error)) throw error;
      }
      expect(process.cpuUsage(before).user / 1000, "ms of CPU").toBeLessThan(parserCpuMs);
    };
    await check(fc.asyncProperty(fc.nat(samples.length - 1), mutations, survives), inputsPerParser);
  });
});
