import { useQuery } from "@tanstack/react-query";
import { count } from "../../../src/contract/wording.js";
import type { Snapshot, Workspace } from "../../../src/sdk/index.js";
import { untilAnswered } from "../../server/refusal.js";
import { Button } from "../../ui/button.js";
import { Dialog, FormDialog } from "../../ui/dialog.js";
import { Field } from "../../ui/field.js";
import { Loaded, Notice } from "../../ui/states.js";
import type { Named } from "../../workspaces/changes.js";
import { ForkDialog } from "../../workspaces/dialogs.js";
import { type Point, pointBefore } from "./history.js";
import { snapshotName } from "./wording.js";

export function SnapshotDialog({ workspace, onClose }: { workspace: Workspace; onClose(): void }) {
  const take = (field: (name: string) => string) => workspace.snapshot(field("label") || undefined);
  return (
    <FormDialog title="Take a snapshot" verb="Take it" onClose={onClose} onSubmit={take}>
      <p className="muted">It holds the files as they are now, and no process. What runs, runs on.</p>
      <Field label="Label" name="label" maxLength={200} placeholder="Optional" />
    </FormDialog>
  );
}

export interface Choice {
  verb: "Rewind" | "Fork";
  /** A snapshot, or the position of a command in the event log. */
  from: Snapshot | number;
}

interface Props extends Choice {
  workspace: Workspace;
  target: Named;
  onClose(): void;
}

export function PointDialog({ verb, from, workspace, target, onClose }: Props) {
  const isCommand = typeof from === "number";
  const query = useQuery({
    queryKey: ["point", workspace.id, isCommand && from],
    queryFn: () => pointBefore(workspace, Number(from)),
    enabled: isCommand,
    refetchInterval: untilAnswered,
  });
  const point = isCommand ? query.data : { snapshot: from };
  if (!point) {
    return (
      <Dialog title={`${verb} ${target.name}`} onClose={onClose}>
        <Loaded query={query}>
          {() => <p>The snapshot that this command started from is not kept. Choose a snapshot on the timeline.</p>}
        </Loaded>
        <footer>
          <Button onClick={onClose}>Close</Button>
        </footer>
      </Dialog>
    );
  }
  const { id } = point.snapshot;
  if (verb === "Fork") {
    return (
      <ForkDialog targets={[target]} snapshot={id} onClose={onClose}>
        <Restores {...point} />
      </ForkDialog>
    );
  }
  const rewind = () => workspace.rewind(id).then(() => `Rewound ${target.name}.`);
  return (
    <FormDialog title={`Rewind ${target.name}?`} verb="Rewind" danger onClose={onClose} onSubmit={rewind}>
      <Restores {...point} />
      <p className="muted">
        Every process ends, and the workspace is left paused. Its present files are saved first, as a snapshot: rewind
        to that one to undo this. Services, links, secrets and the network policy stay as they are.
      </p>
    </FormDialog>
  );
}

function Restores({ snapshot, commandsBetween }: Point) {
  const isExact = commandsBetween === undefined || (commandsBetween === 0 && snapshot.cause === "command");
  return (
    <Notice tone={isExact ? "plain" : "warn"}>
      {!isExact && "No snapshot was taken for this command. "}
      You get the files of <strong>{snapshotName(snapshot)}</strong>, from{" "}
      {new Date(snapshot.created_at_ms).toLocaleString()}.{!isExact && " They lack whatever was written later"}
      {!isExact && (commandsBetween ? `: ${count(commandsBetween, "other command")} ran in between.` : ".")}
    </Notice>
  );
}
