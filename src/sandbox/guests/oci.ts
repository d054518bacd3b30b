import { basename } from "node:path";
import { guestHostname } from "../image/environment.js";
import type { Identity, Layout } from "../layout.js";
import type { Programs } from "../programs.js";
import { seccompProfile } from "./seccomp.js";

/** Enough for a package manager, and for root to stop the services that it starts under other users. */
export const capabilities = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"].map(
  (n) => `CAP_${n}`,
);

export const jobUmask = 0o022;

export const initPath = "/dev/init";

/** The runtime's command line, up to its verb. */
export function runtimeCommand({ runtime }: Programs, layout: Layout): string[] {
  const noCgroups = basename(runtime) === "runc" ? "--rootless=true" : "--cgroup-manager=disabled";
  return [runtime, noCgroups, `--root=${layout.runtimeState}`];
}

export function processSpec(
  args: string[],
  env: Record<string, string>,
  cwd: string,
  tag?: number,
  ids = { uid: 0, gid: 0 },
) {
  const held = ids.uid === 0 ? capabilities : [];
  return {
    args,
    cwd,
    env: Object.entries(env).map(([name, value]) => `${name}=${value}`),
    user: { ...ids, umask: jobUmask },
    noNewPrivileges: true,
    capabilities: { bounding: capabilities, effective: held, permitted: held },
    rlimits: [
      // The host's core_pattern may pipe a dump to a program of the host's.
      { type: "RLIMIT_CORE", soft: 0, hard: 0 },
      ...(tag ? [{ type: "RLIMIT_LOCKS", soft: tag, hard: tag }] : []),
    ],
  };
}

export function containerSpec(
  { mode, firstId, idCount }: Identity,
  { runtime, init }: Programs,
  readOnly: { source: string; target: string }[],
) {
  const span = (from: number, to: number) => ({ containerID: from, hostID: firstId + from, size: to - from });
  // A line of a map must lie within one line of the parent's, and the keeper's has the user apart from the rest.
  const ids = mode === "user" && idCount > 1 ? [span(0, 1), span(1, idCount)] : [span(0, idCount)];
  const safe = ["nosuid", "nodev"];
  const filesystem = (type: string, destination: string, ...options: string[]) => ({
    type,
    source: type,
    destination,
    options,
  });
  const { flags, ...withoutFlags } = seccompProfile;
  return {
    ociVersion: "1.0.2",
    root: { path: "rootfs" },
    hostname: guestHostname,
    process: processSpec([initPath, "-P"], {}, "/"),
    mounts: [
      filesystem("proc", "/proc", ...safe, "noexec"),
      filesystem("tmpfs", "/dev", "nosuid", "mode=755", "size=1m"),
      filesystem("devpts", "/dev/pts", "nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"),
      filesystem("tmpfs", "/dev/shm", ...safe, "mode=1777", "size=1g"),
      filesystem("sysfs", "/sys", ...safe, "noexec", "ro"),
      ...[{ source: init, target: initPath }, ...readOnly].map(({ source, target }) => ({
        type: "bind",
        source,
        destination: target,
        options: ["bind", "ro", ...safe],
      })),
    ],
    linux: {
      // A normal user's guest gets a user namespace too, inside the keeper's, so that it has no power over that one.
      namespaces: ["user", "mount", "pid", "network", "ipc", "uts", "cgroup"].map((type) => ({ type })),
      uidMappings: ids,
      gidMappings: ids,
      rootfsPropagation: "private",
      sysctl: { "net.ipv4.ip_unprivileged_port_start": "0" },
      maskedPaths: ["/proc/keys", "/proc/timer_list", "/proc/kcore", "/proc/cmdline", "/sys/firmware"],
      readonlyPaths: mode === "root" ? [] : ["/proc/sys"],
      // runc 1.1 refuses any flag.
      seccomp: basename(runtime) === "runc" ? withoutFlags : seccompProfile,
    },
  };
}
