import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { cgroupsOf } from "../../test/support/cgroups.js";

/** A field of /proc/PID/status, such as RssAnon, in MiB. */
export function memoryOf(pid, field) {
  return Number(new RegExp(`^${field}:\\s*(\\d+)`, "m").exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;
}

export function cpuMsOf(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").pop().split(" ").slice(11);
  return 10 * (Number(user) + Number(system));
}

export const supervisorOf = (server) => server.processes("supervisor.js")[0];

/** Of these guests, those that still have a cgroup. Other servers' guests may lie beside them. */
function cgroupsAmong(guests, server) {
  const names = new Set(guests.map((dir) => dir.split("/").pop()));
  return cgroupsOf(server.pid).flatMap((dir) => readdirSync(dir).filter((name) => names.has(name)));
}

export const guestCgroups = (server) =>
  [...new Set(server.processes().flatMap(cgroupsOf))].filter((dir) => /\/coppice-\w{14}$/.test(dir));

/** What a server holds of the machine now. `seenCgroups` are all that its guests have ever had. */
export function holdings(server, seenCgroups) {
  const [pid, supervisor] = [server.pid, supervisorOf(server)];
  const count = (...path) => readdirSync(join(...path.map(String))).length;
  return {
    "server MiB": memoryOf(pid, "RssAnon"),
    "supervisor MiB": memoryOf(supervisor, "RssAnon"),
    "server descriptors": count("/proc", pid, "fd"),
    "supervisor descriptors": count("/proc", supervisor, "fd"),
    "server threads": count("/proc", pid, "task"),
    mounts: readFileSync(`/proc/${pid}/mountinfo`, "utf8").trimEnd().split("\n").length,
    cgroups: cgroupsAmong([...seenCgroups], server).length,
    processes: server.processes().length,
  };
}
