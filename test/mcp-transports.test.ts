import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { connectHttp, connectStdio, gate, listenHttp, modernRevision, shell } from "./support/mcp.js";
import { startServer } from "./support/server.js";

const server = await startServer();
const listener = await listenHttp(server);
const app = await server.client.create({ name: "app" });

afterAll(async () => {
  await listener.close();
  await server.close();
});

describe.each([
  ["stdio", (revision) => connectStdio(server, { revision })],
  ["coppice mcp --port", (revision) => connectHttp(listener.url, server.token, { revision })],
  ["the server's /mcp", (revision) => connectHttp(`${server.url}/mcp`, server.token, { revision })],
])("%s", (_transport, open) => {
  async function connect(revision) {
    const mcp = await open(revision);
    onTestFinished(mcp.close);
    return mcp;
  }

  test.each(["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", modernRevision])(
    "serves the tools in revision %s",
    async (revision) => {
      const { client, call } = await connect(revision);
      expect(client.getNegotiatedProtocolVersion()).toBe(revision);
      expect(client.getInstructions()).toContain("create_environment");
      expect((await client.listTools()).tools.length).toBeGreaterThan(20);
      const { text } = await call("run_command", { environment: "app", argv: shell(`echo ${revision}`) });
      expect(text).toContain(`--- stdout ---\n${revision}\n`);
    },
  );

  describe.each(["2025-11-25", modernRevision])("in revision %s", (revision) => {
    test("a command's latest line arrives as progress while it runs", async () => {
      const { call } = await connect(revision);
      const command = gate(app);
      const lines = [];
      const result = call("run_command", command.args, { onprogress: ({ message }) => lines.push(message) });
      await vi.waitFor(() => expect(lines).toContain("waiting"), 20_000);
      await command.release();
      expect((await result).text).toMatch(/^exit code 0[\s\S]*waiting\ndone/);
    });

    test.each([
      ["without progress", {}],
      ["with progress", { onprogress() {} }],
    ])("cancelling a call %s kills its command, and the connection serves on", async (_kind, options) => {
      const { call } = await connect(revision);
      const command = gate(app);
      const cancel = new AbortController();
      const result = call("run_command", command.args, { ...options, signal: cancel.signal });
      await command.started();
      cancel.abort();
      await expect(result).rejects.toThrow();
      expect(await command.outcome()).toMatchObject({ ended_by: "cancel" });
      expect((await call("get_environment", { environment: "app" })).text).toMatch(/newest first.*\n.*: cancelled/);
    });
  });
});
