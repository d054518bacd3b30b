import { once } from "node:events";
import { get } from "node:http";
import { text } from "node:stream/consumers";
import { medians } from "./support/timing.js";

/** It answers with how long it took from its own start to listening. */
const app = `let ms; require("http").createServer((_, r) => r.end(String(ms))).listen(3000, () => { ms = performance.now() })`;

export async function measure({ client, token }) {
  const workspace = await client.create();
  await workspace.services.set({ name: "web", argv: ["node", "-e", app], port: 3000 });
  const { host, port } = new URL((await workspace.expose(3000)).url);
  const { ours, p99 } = await medians(20, {
    async ours() {
      await workspace.pause();
      const began = performance.now();
      const [answer] = await once(
        get({ host: "127.0.0.1", port, headers: { host, "x-coppice-token": token } }),
        "response",
      );
      const body = await text(answer);
      if (answer.statusCode !== 200) throw new Error(body);
      return performance.now() - began - Number(body);
    },
  });
  return [
    {
      work: "A visit to a paused workspace, beyond its service's own start",
      unit: "ms",
      ours,
      p99,
      against: "budget",
      baseline: 100,
      atMost: 1,
    },
  ];
}
