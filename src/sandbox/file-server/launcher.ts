import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync, readdirSync, readFileSync } from "node:fs";
import { capabilities, jobUmask } from "../guests/oci.js";
import type { Identity, Layout } from "../layout.js";
import type { Container } from "../linux/container.js";
import { errorCode, O_PATH } from "../linux/libc.js";
import { poll } from "../linux/poll.js";
import { identify, isAlive } from "../linux/process-id.js";
import type { Programs } from "../programs.js";
import { copyForHelpers, scriptIn } from "./copies.js";
import { type Credentials, fds, type Setup } from "./protocol.js";

/** Through /proc/sys and /proc/sysvipc, a process sees its own namespaces, whoever mounted that /proc. */
const namespaces = ["user", "net", "ipc", "uts", "cgroup"];

/** Starts helpers, and finds those that an earlier server left. */
export class Launcher {
  private readonly script: string;
  /** The Node that helpers run, once their files are in place. */
  private node: string | undefined;

  constructor(
    private readonly layout: Layout,
    private readonly identity: Identity,
    private readonly programs: Programs,
    private readonly built: URL,
    readonly stallSeconds = 60,
  ) {
    this.script = scriptIn(layout.fileServer);
  }

  /** How long to wait for a helper to come to the end of its turn. Its own alarm ends it before then. */
  get patienceMs(): number {
    return (this.stallSeconds + 2) * 1000;
  }

  start(guest: string, container: Container, user: Credentials): ChildProcess {
    const { nsenter, setpriv } = this.programs;
    const setup: Setup = { ...user, umask: jobUmask, stallSeconds: this.stallSeconds };
    const kept = [...capabilities, "CAP_SYS_CHROOT"].map((name) => `+${name.slice("CAP_".length).toLowerCase()}`);
    const args = [
      ...namespaces.map((kind) => `--${kind}=/proc/self/fd/${fds.container}/ns/${kind}`),
      // With one id, the server's user is the guest's root already, and may not change its groups.
      ...(this.identity.idCount === 1 ? ["--preserve-credentials"] : []),
      ...["--", setpriv, "--no-new-privs", `--bounding-set=-all,${kept}`],
      ...["--", `/proc/self/fd/${fds.node}`, "--v8-pool-size=1", this.script, JSON.stringify(setup), guest],
    ];
    this.node ??= copyForHelpers(this.layout.fileServer, this.built, this.identity.mode);
    const opened: number[] = [];
    try {
      opened.push(container.open("/", O_PATH));
      opened.push(container.openInit());
      opened.push(openSync(this.node, O_PATH));
      return spawn(nsenter, args, {
        stdio: ["pipe", "pipe", "pipe", "pipe", ...opened],
        // In a session of its own, the guest's /dev/tty is not the server's terminal, and Ctrl-C there cuts no write.
        detached: true,
        cwd: "/",
        env: {
          UV_THREADPOOL_SIZE: "1",
          UV_USE_IO_URING: "0",
          LD_LIBRARY_PATH: this.layout.fileServer,
          // Node does not start if it is denied its own, which may lie in someone's home.
          OPENSSL_CONF: "/dev/null",
          // With none, libc would read the guest's /etc/localtime.
          TZ: "UTC0",
        },
      });
    } finally {
      for (const fd of opened) closeSync(fd);
    }
  }

  /** A dead server's helpers end at their next turn. Until they have, nothing may seal or copy these guests' drafts. */
  async outwait(guests: string[]): Promise<void> {
    if (guests.length === 0) return;
    const left = readdirSync("/proc").flatMap((name) => {
      const [script, , guest = ""] = /^\d+$/.test(name) ? argumentsOf(name).slice(-3) : [];
      return (script === this.script && guests.includes(guest) && identify(Number(name))) || [];
    });
    await poll(() => !left.some(isAlive), this.patienceMs);
  }
}

function argumentsOf(pid: string): string[] {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0").slice(0, -1);
  } catch (error) {
    if (["ENOENT", "ESRCH", "EACCES", "EPERM"].includes(errorCode(error) ?? "")) return [];
    throw error;
  }
}
