import { closeSync, lstatSync, readdirSync, readlinkSync } from "node:fs";
import { constants } from "node:os";
import { bind } from "../../linux/libc.js";
import { fds, type Setup, signals } from "../protocol.js";

const fchdir = bind<[number]>("fchdir", ["int"]);
const chroot = bind<[string]>("chroot", ["str"]);
const prctl = bind<[number, number, 0, 0, 0]>("prctl", ["int", "ulong", "ulong", "ulong", "ulong"]);
const capget = bind<[Uint32Array, Uint32Array]>("capget", ["void *", "void *"]);
const capset = bind<[Uint32Array, Uint32Array]>("capset", ["void *", "void *"]);

const PR_SET_PDEATHSIG = 1;
const PR_SET_DUMPABLE = 4;
const CAP_SYS_CHROOT = 18;
const CAPABILITY_VERSION_3 = 0x20080522;

/**
 * Enters the guest's root and becomes its user. The process starts as the guest's root, in its user namespace, with its
 * capabilities and CAP_SYS_CHROOT. Call this before anything uses the thread pool: capabilities belong to a thread, and
 * a new thread gets those of the one that starts it.
 */
export function confine({ uid, gid, additionalGids, umask }: Setup): void {
  fchdir(fds.root);
  closeHostFiles();
  chroot(".");
  dropChroot();

  // By numbers, since a name would have libc load the guest's name services.
  const self = process as Required<typeof process>;
  if (additionalGids.length > 0) self.setgroups(additionalGids);
  self.setgid(gid);
  self.setuid(uid);
  process.umask(umask);

  // A change of ids resets both. The host's core_pattern may pipe a dump to a program of the host's.
  prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
  prctl(PR_SET_PDEATHSIG, constants.signals[signals.end], 0, 0, 0);
}

/** Those that it was given, and any that Node has opened: some builds of OpenSSL keep /dev/urandom, and can do without. */
function closeHostFiles(): void {
  for (const fd of readdirSync("/proc/self/fd")) {
    const link = `/proc/self/fd/${fd}`;
    // The listing's own is gone by now. A socket or a pipe has no path.
    if (lstatSync(link, { throwIfNoEntry: false }) && readlinkSync(link).startsWith("/")) closeSync(Number(fd));
  }
}

function dropChroot(): void {
  const header = Uint32Array.of(CAPABILITY_VERSION_3, 0);
  // Effective, permitted and inheritable for the first 32 capabilities, then the same for the rest.
  const sets = new Uint32Array(6);
  capget(header, sets);
  capset(
    header,
    sets.map((set, index) => (index < 3 ? set & ~(1 << CAP_SYS_CHROOT) : set)),
  );
}
