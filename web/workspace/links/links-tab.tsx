import type { TabProps } from "../tab.js";

export function LinksTab(_props: TabProps) {
  return null;
}
