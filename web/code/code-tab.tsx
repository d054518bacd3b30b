import type { TabProps } from "../workspace/tab.js";

export function CodeTab(_props: TabProps) {
  return null;
}
