import type { TabProps } from "../tab.js";

export function ServicesTab(_props: TabProps) {
  return null;
}
