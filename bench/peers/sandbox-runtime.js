// Anthropic's sandbox runtime, used as a library. It answers each message with the milliseconds that a command took.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";
import { timed } from "../support/timing.js";

// It searches its working directory before each command, so an empty one is its best case.
const dir = `${process.argv[2]}/sandbox-runtime`;
mkdirSync(dir);
process.chdir(dir);
await SandboxManager.initialize({
  network: { allowedDomains: ["example.com"], deniedDomains: [] },
  filesystem: { denyRead: [], allowWrite: ["."], denyWrite: [] },
});

async function run() {
  const command = await SandboxManager.wrapWithSandbox("/bin/true");
  const [code] = await once(spawn(command, { shell: true, stdio: "inherit" }), "exit");
  if (code !== 0) throw new Error(`The command ended with ${code}.`);
}

process.on("message", async () => process.send(await timed(run))).on("disconnect", () => SandboxManager.reset());
process.send("ready");
