import { useSyncExternalStore } from "react";
import type { Setup } from "../../src/sdk/index.js";

/** What a create said. The server says it only once, so it waits on the workspace's page until it is dismissed. */
export type SetupReport = { setup: Setup | undefined } | { failure: Error };

const reports = new Map<string, SetupReport>();
let onChange = () => {};

export function setReport(workspaceId: string, report: SetupReport | undefined): void {
  if (report) reports.set(workspaceId, report);
  else reports.delete(workspaceId);
  onChange();
}

function subscribe(listener: () => void) {
  onChange = listener;
  return () => {};
}

export const useReport = (workspaceId: string) => useSyncExternalStore(subscribe, () => reports.get(workspaceId));
