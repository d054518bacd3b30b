import type { TabProps } from "../tab.js";

export function JobsTab(_props: TabProps) {
  return null;
}
