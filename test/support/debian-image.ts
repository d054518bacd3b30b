import { existsSync } from "node:fs";
import { debianImageDir } from "../../scripts/setup/debian-image.js";

/**
 * The OCI layout of a Debian with apt, bash, git, flock, Node (no npm), PostgreSQL with its cluster `main`, and the
 * user `dev`. Undefined where the set-up could not build it: then call `cannotRun(noDebianImage)`.
 */
export const debianImage = existsSync(debianImageDir) ? debianImageDir : undefined;

export const noDebianImage = "the set-up built no Debian image, which takes Debian and root or subordinate ids";
