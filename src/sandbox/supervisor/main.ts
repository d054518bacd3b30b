// The supervisor: one process for a home, apart from the server, so that jobs outlive the server. It is the parent
// of every guest and every job, drains their output into logs, enforces their timeouts and records how they end.
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Outcome } from "../../contract/jobs.js";
import { errorCode } from "../linux/libc.js";
import { identify, isAlive, recordedProcess } from "../linux/process-id.js";
import { Job } from "./job.js";
import { outcomeName, saveOutcome } from "./job-log.js";
import { OutputPipe } from "./output-pipe.js";
import { type Answer, type Calls, type Notice, type Request, type Result, socketName } from "./protocol.js";
import { Runtime } from "./runtime.js";
import { Children, emptyInput } from "./spawn.js";

const [launches = "", keeperFile = ""] = process.argv.slice(2);
const runtime = new Runtime(new Children(), launches);
const jobs = new Map<string, Job>();
const unsaved = new Map<string, { logDir: string; outcome: Outcome }>();
const inits = new Set<number>();
let server: Socket | undefined;

const send = (message: Answer | Notice) => server?.write(`${JSON.stringify(message)}\n`);

/** One notice for each job and turn of the loop, and none while the server is behind: it only says "look again". */
const written = new Set<string>();
function announceOutput(): void {
  if (server?.writableNeedDrain) return;
  for (const job of written) send({ notice: "output", job });
  written.clear();
}

const calls: { [Op in keyof Calls]: (request: Request<Op>) => Promise<Result<Op>> | Result<Op> } = {
  async settle() {
    await runtime.settled();
    return {
      jobs: [...jobs.values()].map(({ launch: { job, guest } }) => ({ job, guest })),
      unsaved: [...unsaved].map(([job, { outcome }]) => [job, outcome]),
    };
  },
  async boot({ guest, runtime: command, bundle, initFile }) {
    const { writeFd } = new OutputPipe(undefined);
    const stdio = [emptyInput(), writeFd, writeFd];
    const { pid, exited } = await runtime.detach(guest, command, ["run", `--bundle=${bundle}`, guest], stdio);
    inits.add(pid);
    void exited.then(() => inits.delete(pid));
    try {
      const init = identify(pid);
      if (!init) throw new Error("the guest's init ended at once");
      writeFileSync(initFile, JSON.stringify(init));
      return init;
    } catch (error) {
      if (identify(pid)) process.kill(pid, "SIGKILL");
      throw error;
    }
  },
  start(launch) {
    const job = new Job(launch, runtime, () => {
      if (written.size === 0) setImmediate(announceOutput);
      written.add(launch.job);
    });
    jobs.set(launch.job, job);
    void job.ended.then((outcome) => {
      jobs.delete(launch.job);
      written.delete(launch.job);
      if (!existsSync(join(launch.logDir, outcomeName))) unsaved.set(launch.job, { logDir: launch.logDir, outcome });
      send({ notice: "ended", job: launch.job, outcome });
    });
    return null;
  },
  cancel({ job, graceMs, cause }) {
    jobs.get(job)?.kill(cause ?? "cancel", graceMs);
    return null;
  },
  input({ job, state }) {
    jobs.get(job)?.setInput(state);
    return null;
  },
  async stopping({ guest, reason }) {
    await runtime.settled();
    for (const job of jobs.values()) if (job.launch.guest === guest) job.expectPause(reason);
    return null;
  },
  mask({ guest, masks }) {
    for (const job of jobs.values()) if (job.launch.guest === guest) job.mask(masks);
    return null;
  },
  hold({ job, segment }) {
    jobs.get(job)?.hold(segment);
    return null;
  },
  async exit() {
    await Promise.all([...jobs.values()].map((job) => job.ended));
    return process.exit(0);
  },
};

function serve(socket: Socket): void {
  server?.destroy();
  server = socket;
  written.clear();
  socket.on("drain", announceOutput).on("close", () => {
    if (server === socket) server = undefined;
    for (const job of jobs.values()) job.loseServer();
  });
  createInterface(socket)
    .on("error", () => {})
    .on("line", async (line) => {
      let id = -1;
      let answer: Omit<Answer, "id">;
      try {
        // The last line of a server that was killed may be cut short.
        const message = JSON.parse(line) as { id: number; op: keyof Calls; request: never };
        id = message.id;
        answer = { result: await calls[message.op](message.request) };
      } catch (error) {
        answer = { error: (error as Error).message, code: errorCode(error) };
      }
      if (server === socket) send({ id, ...answer });
    });
}

/** With no server: once the home is deleted, end the guests; once there is nothing left to supervise, end too. */
const keeper = recordedProcess(keeperFile);
setInterval(() => {
  for (const [job, { logDir, outcome }] of unsaved) if (saveOutcome(logDir, outcome)) unsaved.delete(job);
  if (server) return;
  if (!existsSync(keeperFile)) {
    for (const pid of inits) process.kill(pid, "SIGKILL");
    if (keeper && isAlive(keeper)) process.kill(keeper.pid, "SIGKILL");
  } else if (recordedProcess(keeperFile)?.pid === keeper?.pid) return;
  if (inits.size === 0 && jobs.size === 0) process.exit(0);
}, 2000);

// A fault in one job's handling must not cost every other job its outcome.
process.on("uncaughtException", (error) => console.error(error));

// Relative, since a socket's path cannot be longer than 107 bytes.
process.chdir(launches);
rmSync(socketName, { force: true });
createServer(serve).listen(socketName, () => process.stdout.end("ready\n"));
