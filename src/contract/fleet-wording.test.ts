import { expect, test } from "vitest";
import { describeDurability, describeLimitations, describeRecovery } from "./fleet-wording.js";
import { timeOf } from "./wording.js";

const snapshot = { id: "snap_1", created_at_ms: Date.UTC(2030, 0, 2, 3, 4, 5) };
const loss = { node: "n1", at_ms: Date.UTC(2030, 0, 2, 3, 9), snapshot, fork: null };
const told = (changes) => describeRecovery({ recovery: { ...loss, ...changes } }, timeOf).join(" ");

test("a single machine and an older server have nothing to say of a fleet", () => {
  for (const status of [{ durable: null, recovery: null }, {}]) {
    expect(describeRecovery(status, timeOf)).toEqual([]);
    expect(describeDurability({ ...status, lease: { node: "n1" } }, true)).toBeUndefined();
  }
});

test("a recovery names the snapshot and its time, what is missing, and where that is", () => {
  expect(told({})).toMatch(
    /n1 was lost at 2030-01-02T03:09:00Z.*snap_1, taken at 2030-01-02T03:04:05Z.*is not in this workspace.*If n1 returns/,
  );
  expect(told({ fork: { id: "ws_2", name: "app-recovered" } })).toMatch(
    /fork app-recovered \(ws_2\) has those writes.$/,
  );
  expect(told({ snapshot: null })).toMatch(/none of its own files.*written before the loss is not in/);
});

test("only what is in the storage is said to outlast a node", () => {
  const lease = { node: "n1" };
  expect(describeDurability({ durable: true, lease: null }, true)).toMatch(/outlasts any node.$/);
  expect(describeDurability({ durable: true, lease }, true)).toMatch(/since is only on n1.$/);
  expect(describeDurability({ durable: false, lease }, true)).toContain("not in the storage yet");
  expect(describeDurability({ durable: true, lease }, false)).toMatch(/^No snapshot yet/);
  expect(describeDurability({ durable: true, lease: null }, false)).toBeUndefined();
});

test("a limitation is listed once, with its nodes unless all that have answered have it", () => {
  const nodes = [
    { name: "a", version: "1", limitations: ["No cgroups.", "One user."] },
    { name: "b", version: "1", limitations: ["No cgroups."] },
    { name: "silent", version: null, limitations: [] },
  ];
  expect(describeLimitations(nodes)).toEqual(["No cgroups.", "On a: One user."]);
});
