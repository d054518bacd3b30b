import type { TabProps } from "../tab.js";

export function NetworkTab(_props: TabProps) {
  return null;
}
