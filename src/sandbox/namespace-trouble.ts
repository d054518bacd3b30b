import { existsSync, readFileSync } from "node:fs";

const switches = [
  { name: "kernel.apparmor_restrict_unprivileged_userns", forbids: "1", allows: "0", as: "as Ubuntu 24.04 does" },
  { name: "kernel.unprivileged_userns_clone", forbids: "0", allows: "1", as: "as hardened kernels do" },
  { name: "user.max_user_namespaces", forbids: "0", allows: "15000", as: "as hardened systems do" },
];

function readSysctl(name: string): string | undefined {
  const file = `/proc/sys/${name.replaceAll(".", "/")}`;
  return existsSync(file) ? readFileSync(file, "utf8").trim() : undefined;
}

/** Why unshare(1), which `said` this, could not make namespaces, and the command that cures it. */
export function explainNamespaceTrouble(said: string, sysctl = readSysctl): string {
  const found = switches.find(({ name, forbids }) => sysctl(name) === forbids);
  if (!found) {
    return (
      `This machine does not let Coppice make namespaces (${said}). ` +
      "In a container, start it with `docker run --privileged`; elsewhere, run the server as root, with sudo."
    );
  }
  const { name, forbids, allows, as } = found;
  return (
    `This machine forbids user namespaces, ${as}: ${name} is ${forbids} (${said}). Allow them with:\n` +
    `  echo '${name} = ${allows}' | sudo tee /etc/sysctl.d/60-coppice.conf && sudo sysctl --system`
  );
}
