import type { Finding } from "../../contract/fsck.js";

/** Something that is wrong with a home. With a `repair`, the remedy says what that does. */
export interface Fault extends Pick<Finding, "kind" | "detail" | "remedy"> {
  workspaceIds?: string[];
  repair?: () => unknown;
}
