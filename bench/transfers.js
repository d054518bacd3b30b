import { readFileSync } from "node:fs";
import { startServer } from "./support/server.js";

const MiB = 2 ** 20;
const GiB = 2 ** 30;

async function* gibibyte() {
  const chunk = Buffer.alloc(MiB, "x");
  for (let sent = 0; sent < GiB; sent += MiB) yield chunk;
}

/** Each resolves to the bytes that it moved. */
const transfers = {
  upload: async (app) => (await app.files.write("big", gibibyte())).bytes,
  async download(app) {
    await app.run(["truncate", "-s", "1G", "big"]);
    let bytes = 0;
    for await (const chunk of app.files.download("big")) bytes += chunk.length;
    return bytes;
  },
  async "command output"(app) {
    let bytes = 0;
    const onOutput = (_, data) => {
      bytes += data.length;
    };
    await app.exec(["head", "-c", "1G", "/dev/zero"], { onOutput });
    return bytes;
  },
};

export async function measure() {
  const rows = [];
  for (const [name, transfer] of Object.entries(transfers)) {
    // A server for each, or the memory that one transfer left it with would hide the next one's rise.
    const { client, pid, close } = await startServer();
    try {
      const mib = (field) => readFileSync(`/proc/${pid}/status`, "utf8").match(`${field}:\\s+(\\d+)`)[1] / 1024;
      const app = await client.create();
      await app.run(["true"]);
      const before = mib("VmRSS");
      const bytes = await transfer(app);
      if (bytes !== GiB) throw new Error(`The ${name} moved ${bytes} bytes.`);
      const work = `Rise in the server's peak memory for 1 GiB of ${name}`;
      rows.push({ work, unit: "MiB", ours: mib("VmHWM") - before, against: "budget", baseline: 100, atMost: 1 });
    } finally {
      await close();
    }
  }
  return rows;
}
