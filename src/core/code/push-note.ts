import { z } from "zod";
import { Version } from "../../sync/records.js";
import type { Store } from "../../sync/store.js";
import type { Run } from "../../sync/transfer.js";
import { Base, saveBase } from "./base.js";

/** What the journal holds for a push: the base that it leads to, and for each file what to measure from if it is missed. */
export const PushNote = z.object({
  kind: z.literal("push"),
  base: Base,
  files: z.array(z.tuple([z.string(), Version, Version, z.string().nullable()])),
});
export type PushNote = z.infer<typeof PushNote>;

/** So the half of a push that has come never counts as the workspace's work, nor does the lack of the other half. */
export function baseAfter({ note: { base, files }, missed }: Run<PushNote>): Base {
  const lacking = files.filter(([path, , , copy]) => missed.has(path) || (copy !== null && missed.has(copy)));
  const paths = new Set(lacking.map(([path]) => path));
  const behind = lacking.map(([path, version, pushed]) => ({ path, version, pushed }));
  return { ...base, behind: [...base.behind.filter(({ path }) => !paths.has(path)), ...behind] };
}

export const recordPush = (store: Store, run: Run<PushNote>) => saveBase(store, baseAfter(run));
