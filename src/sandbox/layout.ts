import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** `root`: guests get a shifted range of ids. `user`: their root is the server's user, and the rest its subordinate ids. */
export type Mode = "root" | "user";

export interface Identity {
  mode: Mode;
  /** The id, as the server sees ids, of the guest's root; and how many follow it. */
  firstId: number;
  idCount: number;
  /** Root's home was made inside a user namespace, so its overlays are marked as a normal user's are. */
  userxattr?: true;
}

/** How many ids a guest has, unless it has only one. */
export const guestIds = 65_536;

/**
 * What a new home records; subordinate ids add to a normal user's. Root's range lies above those that useradd
 * (to 600,100,000) and systemd-nspawn (to 1,879,048,191) hand out.
 */
export function identityFor(mode: Mode): Identity {
  if (mode === "user") return { mode, firstId: 0, idCount: 1 };
  return { mode, firstId: 1_900_000_000, idCount: guestIds, ...(isInUserNamespace() && { userxattr: true }) };
}

/** The first namespace maps every id to itself. */
function isInUserNamespace(): boolean {
  const map = "/proc/self/uid_map";
  return existsSync(map) && !/^\s*0\s+0\s+4294967295\s*$/.test(readFileSync(map, "utf8"));
}

/** Overlayfs follows redirects only in trusted attributes, which none but the machine's real root may use. */
export function hasRedirects({ mode, userxattr }: Pick<Identity, "mode" | "userxattr">): boolean {
  return mode === "root" && !userxattr;
}

/** The prefix of overlayfs's own attributes. */
export function overlayAttributes(identity: Identity): string {
  return hasRedirects(identity) ? "trusted.overlay." : "user.overlay.";
}

/** A guest's disk is two overlays, since the host's /usr cannot be a subdirectory of another lower layer. */
export const parts = ["root", "usr"] as const;

/** Where the sandbox keeps things. */
export function layoutOf(home: string, mode: Mode) {
  const disk = join(home, "disk");
  // A tmpfs that only the keeper's namespace has. The runtime walks to it as the guest's root, who as a shifted id
  // cannot enter the home.
  const run = mode === "root" ? "/run/coppice" : join(home, "run");
  return {
    home,
    keeperFile: join(home, "keeper.json"),
    supervisorLog: join(home, "supervisor.log"),
    /** The key and the certificate with which the secret broker signs. */
    authorityFile: join(home, "broker-ca.pem"),
    jobs: join(home, "jobs"),
    disk,
    layers: join(disk, "layers"),
    drafts: join(disk, "drafts"),
    images: join(disk, "images"),
    scratch: join(disk, "scratch"),
    /** What no row names, and yet may be somebody's work. */
    lostAndFound: join(disk, "lost+found"),
    watermark: join(disk, "watermark"),
    accessWatermark: join(disk, "access-watermark"),
    run,
    runtimeState: join(run, "state"),
    bundles: join(run, "bundles"),
    launches: join(run, "launches"),
    /** The file server's code, where a guest's root can read it. */
    fileServer: join(run, "file-server"),
    /** The host's /usr, with its owners as the guest must see them. */
    hostUsr: join(run, "private", "usr"),
    /** The cgroups that the keeper was started in. */
    cgroups: join(run, "private", "cgroups"),
    /** `disk` again, on a mount where the kernel follows no symlink. */
    diskView: join(run, "private", "disk"),
  };
}

export type Layout = ReturnType<typeof layoutOf>;
