import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { medians, timed } from "./support/timing.js";

const program = "dist/coppice.js";

export async function measure({ client, home }) {
  await (await client.create({ name: "app" })).forkMany(9);
  // With NODE_EXTRA_CA_CERTS, Node's own start is slow enough to hide ours.
  const env = { PATH: process.env.PATH, COPPICE_HOME: home };
  const node = async (...args) => (await promisify(execFile)(process.execPath, args, { env })).stdout;
  const baseline = () => timed(() => node("-e", "0"));

  const list = async () => {
    if (!(await node(program, "list")).includes("app-9")) throw new Error("The list is wrong.");
  };
  const common = { unit: "ms", against: "`node -e 0`", atMost: 2 };
  return [
    {
      work: "`coppice mcp` to its tool list",
      ...common,
      ...(await medians(200, { baseline, ours: () => tools(env) })),
    },
    { work: "`coppice list`", ...common, ...(await medians(200, { baseline, ours: () => timed(list) })) },
  ];
}

async function tools(env) {
  const began = performance.now();
  const child = spawn(process.execPath, [program, "mcp"], { env, stdio: ["pipe", "pipe", "inherit"] });
  const ended = once(child, "exit");
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "bench", version: "1" } };
  send({ id: 0, method: "initialize", params });
  await lines.next();
  send({ method: "notifications/initialized" });
  send({ id: 1, method: "tools/list" });
  const { result } = JSON.parse((await lines.next()).value);
  const ms = performance.now() - began;
  if (!result.tools.some(({ name }) => name === "run_command")) throw new Error("The tool list is wrong.");
  child.stdin.end();
  await ended;
  return ms;
}
