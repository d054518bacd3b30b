import "./diff.css";
import type { UseQueryResult } from "@tanstack/react-query";
import { RotateCw } from "lucide-react";
import type { ReactNode } from "react";
import { Refusal } from "../../../src/contract/errors.js";
import { count } from "../../../src/contract/wording.js";
import type { Diff } from "../../../src/sdk/index.js";
import { cache } from "../../server/cache.js";
import { Button } from "../../ui/button.js";
import { onDemand } from "../../ui/on-demand.js";
import { Empty, Loaded, Prose } from "../../ui/states.js";
import { Counts } from "./marks.js";

export const Patches = onDemand(async () => (await import("./patches.js")).Patches);
export const Patch = onDemand(async () => (await import("./patches.js")).Patch);

const sides = { push: "since the push", fork: "since the fork", workspace: "against the other workspace" };

/** A diff that has files, or else why there is none. */
export function Changes({ query, children }: { query: UseQueryResult<Diff>; children(diff: Diff): ReactNode }) {
  if (query.error instanceof Refusal && query.error.code === "no_code") {
    return (
      <Empty title="No code yet">
        <Prose text={query.error.body.remedy} />
      </Empty>
    );
  }
  return (
    <Loaded query={query}>
      {(diff) => (diff.files > 0 ? children(diff) : <Empty title={`No changes ${sides[diff.since]}`} />)}
    </Loaded>
  );
}

export function Totals({ diff }: { diff: Diff }) {
  return (
    <>
      <span className="muted clip">
        {count(diff.files, "file")} {sides[diff.since]}
      </span>
      <Counts {...diff} />
    </>
  );
}

export function Refresh({ id, busy }: { id: string; busy: boolean }) {
  const refresh = () => cache.invalidateQueries({ queryKey: ["diff", id] });
  return <Button look="quiet" icon={RotateCw} label="Refresh the diff" busy={busy} onClick={refresh} />;
}
