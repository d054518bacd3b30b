import type { TabProps } from "../tab.js";

export function SecretsTab(_props: TabProps) {
  return null;
}
