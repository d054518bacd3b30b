#!/usr/bin/env node
import { fileURLToPath } from "node:url";
import { createContext } from "./context.js";
import { runProgram } from "./program.js";

const { env, stdout, stderr } = process;
const context = createContext({ env, stdout, stderr, programPath: fileURLToPath(import.meta.url) });

process.exitCode = await runProgram(process.argv.slice(2), context);
// A command that failed half way, such as a server's start, may have left a listener or a thread behind.
if (process.exitCode !== 0) stdout.write("", () => stderr.write("", () => process.exit()));
