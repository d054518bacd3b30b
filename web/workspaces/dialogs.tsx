import type { PropsWithChildren } from "react";
import { limits } from "../../src/contract/limits.js";
import { count } from "../../src/contract/wording.js";
import { client } from "../server/client.js";
import { FormDialog } from "../ui/dialog.js";
import { Field } from "../ui/field.js";
import { archiveEach, changeEach, type Named, nameOf } from "./changes.js";

interface Props {
  targets: Named[];
  onClose(): void;
}

/** From each target's present files, or from one target's `snapshot`. */
export function ForkDialog({ targets, snapshot, onClose, children }: PropsWithChildren<Props & { snapshot?: string }>) {
  const [only] = targets.length === 1 ? targets : [];
  async function fork(field: (name: string) => string) {
    const [forks, name] = [Number(field("count")), field("name") || undefined];
    if (!only) return changeEach(targets, "Forked", (workspace) => workspace.forkMany(forks));
    const from = client.workspace(only.id);
    if (forks === 1) return `Forked ${only.name} as ${(await from.fork(name, { snapshot })).name}.`;
    return `Made ${count((await from.forkMany(forks, name, { snapshot })).length, "fork")} of ${only.name}.`;
  }
  return (
    <FormDialog title={`Fork ${nameOf(targets)}`} verb="Fork" onClose={onClose} onSubmit={fork}>
      {children}
      <p className="muted">
        A fork has the files {snapshot ? "of this snapshot" : "as they are now"}, and the services. It has no other
        processes and no links.
      </p>
      <Field
        label={only ? "How many" : "How many of each"}
        {...{ name: "count", type: "number", min: 1, max: limits.forksAtOnce, defaultValue: 1, required: true }}
      />
      {only && <Field label="Name" name="name" placeholder={only.name} hint="Several forks get a number after it." />}
    </FormDialog>
  );
}

export function ArchiveDialog({ targets, onClose }: Props) {
  return (
    <FormDialog
      title={`Archive ${nameOf(targets)}?`}
      verb="Archive"
      onClose={onClose}
      onSubmit={() => archiveEach(targets)}
    >
      <p className="muted">Processes end, and links stop answering. Files and history are kept: you can unarchive.</p>
    </FormDialog>
  );
}
