import { fileURLToPath } from "node:url";
import { createContext } from "./context.js";
import { runProgram } from "./program.js";

const { env, stdout, stderr } = process;
const context = createContext({ env, stdout, stderr, programPath: fileURLToPath(import.meta.url) });

// Stands if the event loop runs dry before the command has ended.
process.exitCode = 1;
void runProgram(process.argv.slice(2), context).then((code) => {
  process.exitCode = code;
  // A command that failed half way, such as a server's start, may have left a listener or a thread behind.
  if (code !== 0) stdout.write("", () => stderr.write("", () => process.exit()));
});
