import { once } from "node:events";
import { request } from "node:http";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { imageLimits } from "../../src/contract/image-refusals.js";
import { limits } from "../../src/contract/limits.js";
import { ask, openSocket } from "../../test/support/gateway.js";
import { connectHttp } from "../../test/support/mcp.js";
import { sh, startServer } from "../../test/support/server.js";
import { cpuMsOf, memoryOf } from "../support/holdings.js";
import { short } from "../support/run.js";
import { counted, endless, largeFiles, pastALimit } from "./limit-table.js";

const MiB = 2 ** 20;
const [heapMiB, peakMiB] = [128, 400];

describe("past a stated limit, a request is refused, and the server stays small", () => {
  let server;
  beforeAll(async () => {
    server = await startServer({ env: { NODE_OPTIONS: `--max-old-space-size=${heapMiB}` } });
  });
  afterAll(() => server.close());

  const refusalOf = async (path, body) => {
    const before = cpuMsOf(server.pid);
    const said = await (await ask(server.url + path, server.token, body)).text();
    // A task's stream has its refusal in its last line.
    const last = JSON.parse(said.trim().split("\n").at(-1));
    expect(cpuMsOf(server.pid) - before, `ms of CPU for ${path}`).toBeLessThan(3000);
    return (last.refusal ?? last).error;
  };
  const newApp = async () => {
    const app = await server.client.create({ name: "app" });
    onTestFinished(async () => {
      await app.delete();
      expect(memoryOf(server.pid, "VmHWM")).toBeLessThan(peakMiB);
    });
    return app;
  };

  test("sizes and ranges", async () => {
    await sh(await newApp(), largeFiles);
    for (const [what, path, body, error] of pastALimit) expect.soft(await refusalOf(path, body), what).toBe(error);
  });

  test.each(counted.filter(([, most]) => !short || most < 100))(
    "the number of %s",
    async (_what, most, path, bodyOf, error) => {
      await newApp();
      const errors = [];
      // All at once at the end, where a race could let one too many in.
      for (let left = most + 5; left > 0; left -= 10) {
        const batch = Array.from({ length: Math.min(left, 10) }, (_, n) =>
          ask(server.url + path, server.token, bodyOf(left - n)),
        );
        for (const answer of await Promise.all(batch)) errors.push((await answer.json()).error);
      }
      expect(errors.filter(Boolean)).toEqual(Array(5).fill(error));
      expect(await refusalOf(path, bodyOf(0))).toBe(error);
    },
  );

  test.each(endless)("%s that never ends", async (_what, path, start, filler, status) => {
    await newApp();
    const headers = {
      authorization: `Bearer ${server.token}`,
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
    };
    const sending = request(server.url + path, { method: "POST", headers, agent: false });
    onTestFinished(() => void sending.destroy());
    let answer;
    // The server hangs up after its refusal, which a write can find out first.
    const answered = once(sending, "response").then(
      ([response]) => (answer = response.statusCode),
      (error) => (answer = error.code),
    );
    sending.on("error", () => {}).write(start);
    for (let sent = 0; !answer && sent < 256; sent++)
      await Promise.race([
        answered,
        new Promise((resolve) => sending.write(Buffer.alloc(MiB, filler), () => setImmediate(resolve))),
      ]);
    expect([status, "EPIPE", "ECONNRESET"]).toContain(answer);
  });

  test("imports at once", async () => {
    let release;
    const released = new Promise((resolve) => (release = resolve));
    const headers = { authorization: `Bearer ${server.token}` };
    const statuses = Array.from({ length: imageLimits.pullsAtOnce + 1 }, async () => {
      const sending = request(`${server.url}/v1/images/import?image=held`, { method: "POST", headers, agent: false });
      sending.on("error", () => {}).write("x");
      void released.then(() => sending.end());
      const [response] = await once(sending, "response");
      release();
      await once(response.resume(), "close");
      return response.statusCode;
    });
    expect((await Promise.all(statuses)).sort()).toEqual([...Array(imageLimits.pullsAtOnce).fill(200), 429]);
  });

  test("values in a tool's arguments", async () => {
    await newApp();
    const mcp = await connectHttp(`${server.url}/mcp`, server.token);
    onTestFinished(mcp.close);
    const { text } = await mcp.call("run_command", { environment: "app", argv: Array(500_000).fill(0) });
    expect(text).toContain(`over ${limits.jsonValues} values`);
  });

  test("a WebSocket frame", async () => {
    await newApp();
    const socket = await openSocket(server, "/ws/terminal?workspace=app");
    socket.send(Buffer.alloc(limits.bodyBytes + 1));
    expect((await socket.closed)[0]).toBe(1009);
    console.log(`The server's peak: ${Math.round(memoryOf(server.pid, "VmHWM"))} MiB`);
  });
});
