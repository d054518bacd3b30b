import { createHash, randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import http from "node:http";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { directory, proxyTo } from "../../../test/support/proxy.js";

const body = randomBytes(40_000_003);
const digest = (bytes) => createHash("sha256").update(bytes).digest("hex");

const site = () =>
  http.createServer(({ url }, response) => {
    if (url === "/small") return response.end("small");
    response.setHeader("content-length", body.length);
    if (url === "/cut") response.write(body.subarray(0, 20_000_000), () => response.socket.resetAndDestroy());
    else response.end(body);
  });

describe.each([
  ["as a plain request", []],
  ["in a tunnel", ["--proxytunnel"]],
])("a large download %s", (_, way) => {
  const file = join(directory, "download");

  test.each([
    ["at once", []],
    ["to a slow reader", ["--limit-rate", "60M"]],
  ])("arrives whole %s, is counted, and leaves the connection fit for the next", async (_, pace) => {
    const { curl, proxy, traffic } = await proxyTo(site(), {});
    const urls = ["-o", file, "http://api.example/large", "http://api.example/small"];
    expect(await curl(...way, ...pace, "-w", " %{num_connects} ", ...urls)).toBe(" 1 small 0 ");
    expect(digest(readFileSync(file))).toBe(digest(body));
    await vi.waitFor(() => {
      proxy.flush();
      const received = traffic.reduce((sum, { receivedBytes }) => sum + receivedBytes, 0);
      expect(Math.floor((received - body.length) / 1000)).toBe(0);
    });
  });

  test("that is cut short fails", async () => {
    const { curl } = await proxyTo(site(), {});
    expect(await curl(...way, "-o", file, "http://api.example/cut")).toContain("reset by peer");
  });
});
