import type { TabProps } from "../workspace/tab.js";

export function CompareTab(_props: TabProps) {
  return null;
}
