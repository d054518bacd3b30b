import { hashKey, useQuery } from "@tanstack/react-query";
import type { Diff, DiffRequest } from "../../../src/sdk/index.js";
import { client } from "../../server/client.js";
import { untilAnswered } from "../../server/refusal.js";

export type FileChange = Diff["changes"][number];

export interface Comparison {
  id: string;
  /** The old side. */
  base: Pick<DiffRequest, "since" | "against">;
  /** The files are read again when this changes. */
  version: number;
}

/** A diff counts as use of a running workspace, so asking by the clock would keep it from ever pausing. */
export const unpolled = { refetchInterval: untilAnswered, gcTime: 0 };

export function useDiff({ id, base, version }: Comparison) {
  const sides = ["diff", id, base];
  return useQuery<Diff>({
    queryKey: [...sides, version],
    queryFn: () => client.workspace(id).code.diff(base),
    placeholderData: (diff, before) =>
      hashKey(before?.queryKey.slice(0, -1) ?? []) === hashKey(sides) ? diff : undefined,
    ...unpolled,
  });
}
