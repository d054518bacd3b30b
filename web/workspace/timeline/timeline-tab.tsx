import type { TabProps } from "../tab.js";

export function TimelineTab(_props: TabProps) {
  return null;
}
