import { expect, test } from "vitest";
import { Client } from "../sdk/client.js";
import { listTools } from "./introduction.js";
import { callTool, findTool } from "./toolbox.js";

/** A call whose requests get `answer` from the network, for what a healthy server on one machine never says. */
async function call(name, args, answer) {
  const client = new Client(() => ({ endpoint: "https://coppice.test" }), answer);
  const context = { client, signal: new AbortController().signal, progress() {} };
  const { content, isError } = await callTool(findTool(name), args, context);
  return { text: content[0].text, isError };
}

test("only the tools that a credential may use are listed", () => {
  const names = (actions) => listTools({ actions }).map(({ name }) => name);
  expect(names(["workspace.pause", "account.credits"])).toEqual(["pause_environment", "get_credit_balance"]);
  expect(names(["link.visit", "server.read"])).toEqual([]);
});

test("a refusal keeps the server's numbers and its remedy", async () => {
  const body = { error: "entitlement_limit", remedy: "Archive one.", max_workspaces: 3, live_workspaces: 3 };
  expect(await call("create_environment", {}, () => Response.json(body, { status: 403 }))).toEqual({
    text: "entitlement_limit (max_workspaces=3, live_workspaces=3)\nArchive one.",
    isError: true,
  });
});

test("a change whose answer was lost is UNKNOWN, while a lost read simply failed", async () => {
  const lost = () => Promise.reject(new Error("socket hang up"));
  expect((await call("checkpoint_environment", { environment: "app" }, lost)).text).toMatch(/^UNKNOWN/);
  expect((await call("list_environments", {}, lost)).text).toMatch(/^The connection .* broke/);
});

test("a change of the host's programs is pointed out", async () => {
  const show = (changed) =>
    call("get_environment", { environment: "app" }, () =>
      Response.json({
        workspace: { id: "ws_1", name: "app" },
        image: { name: "host", changed },
        ancestors: [],
        descendants: [],
        jobs: [],
        services: [],
        secrets: [],
        policy: { mode: "open" },
        ceiling: { mode: "open" },
        snapshots: [],
      }),
    );
  expect((await show(true)).text).toContain("Image: host. The host's programs have changed");
  expect((await show(false)).text).toContain("Image: host\n");
});
