import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { withServer } from "../scratch-server.js";
import { describeSdk } from "./sdk-types.js";

const run = promisify(execFile);

export const fileOf = (part) => new URL(`../../surface/${part}.json`, import.meta.url);

export function committedSurface() {
  const parts = ["openapi", "tools", "sdk", "cli"];
  return Object.fromEntries(parts.map((part) => [part, JSON.parse(readFileSync(fileOf(part), "utf8"))]));
}

/** The surface of the build `dist`, as its users see it. */
export async function surfaceOf(dist) {
  const home = mkdtempSync(join(tmpdir(), "coppice-surface-"));
  try {
    return await withServer(dist, home, async (server) => ({
      openapi: await (await fetch(`${server.url}/v1/openapi.json`)).json(),
      tools: await toolsOf(server),
      cli: Object.fromEntries(await helpOf(server.program, [])),
      sdk: describeSdk(join(dist, "types/sdk/index.d.ts")),
    }));
  } finally {
    await run("chmod", ["-R", "u+rwX", home]);
    await run("rm", ["-rf", home]);
  }
}

async function toolsOf({ program, env }) {
  const client = new Client({ name: "coppice-surface", version: "1" });
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [program, "mcp"], env }));
  try {
    return Object.fromEntries((await client.listTools()).tools.map(({ name, ...tool }) => [name, tool]));
  } finally {
    await client.close();
  }
}

/** The lines of help of a command and of each below it. */
async function helpOf(program, path) {
  const { stdout } = await run(process.execPath, [program, ...path, "--help"], { env: {} });
  const lines = stdout.trimEnd().split("\n");
  const below = lines.flatMap((line) => /^ {2}([a-z][\w-]*)(?:\|\S+)? \[options\]/.exec(line)?.[1] ?? []);
  const nested = await Promise.all(below.map((name) => helpOf(program, [...path, name])));
  return [[["coppice", ...path].join(" "), lines], ...nested.flat()];
}
