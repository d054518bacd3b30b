import type { TabProps } from "../tab.js";

export function FilesTab(_props: TabProps) {
  return null;
}
