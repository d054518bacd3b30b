import type { ServerFile } from "../contract/local-home.js";
import type { Environment } from "../contract/settings.js";
import { Coppice } from "../sdk/coppice.js";
import { startInBackground } from "./background-server.js";
import { Output } from "./output.js";
import { Progress } from "./progress.js";

/** All that a command may use. */
export interface Context {
  env: Environment;
  /** The absolute path of the file that Node runs. */
  programPath: string;
  output: Output;
  progress: Progress;
  client: Coppice;
  /** Absent where the server cannot run. */
  startServer: (() => Promise<ServerFile>) | undefined;
}

interface Surroundings {
  env: Environment;
  programPath: string;
  stdout: NodeJS.WriteStream;
  stderr: NodeJS.WriteStream;
}

export function createContext({ env, programPath, stdout, stderr }: Surroundings): Context {
  const progress = new Progress(stderr, Boolean(stderr.isTTY) && env.TERM !== "dumb");
  const output = new Output(stdout, stderr, progress);

  // Requests that are made together wait for one start.
  let starting: Promise<ServerFile> | undefined;
  const start = () => {
    starting ??= progress
      .during("Starting the server", () => startInBackground(env, programPath))
      .finally(() => {
        starting = undefined;
      });
    return starting;
  };
  const startServer = process.platform === "linux" ? start : undefined;

  return {
    env,
    programPath,
    output,
    progress,
    startServer,
    client: new Coppice({ env, startServer }),
  };
}
