import { spawnSync } from "node:child_process";

/** Shows a command and runs it. All goes to standard error, which leaves standard output to what follows the set-up. */
export function run([program, ...args], options = {}) {
  console.error(`$ ${[program, ...args].join(" ")}`);
  const { status, error } = spawnSync(program, args, { stdio: ["inherit", 2, 2], ...options });
  if (error) console.error(error.message);
  return status === 0;
}
