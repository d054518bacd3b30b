import type { TabProps } from "../tab.js";

export function DiffTab(_props: TabProps) {
  return null;
}
