import type { Identity } from "./layout.js";
import type { Resources } from "./machine.js";

export interface Limitation {
  name: string;
  detail: string;
  cure: string;
}

export const proxyOnly: Limitation = {
  name: "direct connections",
  detail:
    "The kernel refused the nftables rules, so workspaces have no DNS, and only programs that use the proxy variables get out.",
  cure: "Use a kernel with nf_tables, nft_tproxy and nft_reject_ipv4, or load them: sudo modprobe -a nft_tproxy nft_reject_ipv4",
};

const resourceWords = { memory_bytes: "memory", cpus: "CPU", processes: "processes" };

/** Nothing, when every limit is enforced. */
export function withoutCgroups(unenforced: (keyof Resources)[]): Limitation[] {
  if (unenforced.length === 0) return [];
  const what = unenforced
    .map((name) => resourceWords[name])
    .join(", ")
    .replace(/, (?!.*,)/, " and ");
  return [
    {
      name: "cgroups",
      detail: `Limits on ${what} are not enforced: the server has no cgroup of its own to divide.`,
      cure: "End the server with `coppice stop`, and start it in a delegated cgroup: systemd-run --scope -p Delegate=yes coppice serve, with --user for a normal user.",
    },
  ];
}

/** The server's list has the cause and the cure after these words, since they differ from machine to machine. */
export const oneUser =
  "Workspaces have one user, root, since subordinate ids are not in use: chown and su to another fail.";

/** What guests cannot do where the host's /usr cannot be id-mapped, as for a normal user it never can. */
export function allLimitations({ mode, idCount, userxattr }: Omit<Identity, "firstId">): Limitation[] {
  const asRoot = "Run the server as root, with a home of its own.";
  const packages = (ociImage: string) => ({
    name: "system packages",
    detail: `On the \`host\` image, workspaces can add to /usr/local, but the rest of /usr is read-only, so the system's package manager cannot install. An OCI image has no such limit${ociImage}.`,
  });
  const renames = {
    name: "renames",
    detail: "Renaming a directory from before the last pause or fork fails with EXDEV; mv copies it instead.",
  };
  if (mode === "root") {
    const cure = "Use Linux 5.19 or later, with /usr on a file system that has id-mapped mounts: ext4, XFS or Btrfs.";
    const outside = { ...renames, cure: "Run the server outside any user namespace, with a new home." };
    return [{ ...packages(""), cure }, ...(userxattr ? [outside] : [])];
  }
  return [
    {
      ...packages(idCount > 1 ? ", since subordinate ids are in use" : ", given subordinate ids"),
      cure: `Use an OCI image, or install packages on the host: workspaces have them from their next start. Or: ${asRoot}`,
    },
    { ...renames, cure: asRoot },
  ];
}
