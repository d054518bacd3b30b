import { expect } from "vitest";
import { eventually, sh } from "../../support/server.js";
import { onNode } from "./cluster.js";

export const nodeOf = async (workspace) => (await workspace.status()).lease?.node;

export function untilDurable(workspace, timeout = 60_000) {
  return eventually(async () => expect((await workspace.status()).durable).toBe(true), timeout);
}

export function untilNodeIs(client, name, state) {
  const stateOf = async () => (await client.nodes()).find((node) => node.name === name)?.state;
  return eventually(async () => expect(await stateOf()).toBe(state), 90_000);
}

/** New workspaces that run on this node. */
export function runningOn(name, client, count, options = {}) {
  const start = async () => {
    const workspace = await client.create(options);
    await sh(workspace, "true");
    expect(await nodeOf(workspace)).toBe(name);
    return workspace;
  };
  return onNode(name, () => Promise.all(Array.from({ length: count }, start)));
}
