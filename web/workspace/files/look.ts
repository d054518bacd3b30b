import { useQuery } from "@tanstack/react-query";
import type { Workspace } from "../../../src/sdk/index.js";
import { untilAnswered } from "../../server/refusal.js";

/** A look at a running workspace's files counts as use, which keeps it from pausing when idle. So none is repeated by a timer. */
export function useLook<Data>(workspace: Workspace, key: unknown[], queryFn: () => Promise<Data>) {
  return useQuery({
    queryKey: ["files", workspace.id, ...key],
    queryFn,
    refetchInterval: untilAnswered,
    refetchOnWindowFocus: false,
    gcTime: 30_000,
  });
}

/** The view of a path, relative to the tab's own URL. */
export const hrefOf = (path: string, more: Record<string, string> = {}) => `?${new URLSearchParams({ path, ...more })}`;

export const childOf = (directory: string, name: string) => `${directory.replace(/\/$/, "")}/${name}`;
