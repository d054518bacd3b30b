import { useState } from "react";
import { count, shellWords } from "../../src/contract/wording.js";
import { useAction } from "../server/action.js";
import { useMay } from "../server/queries.js";
import { JobBadge } from "../ui/badges.js";
import { Button } from "../ui/button.js";
import { Snippet } from "../ui/copy.js";
import { Dialog } from "../ui/dialog.js";
import { Tick } from "../ui/field.js";
import { Problem } from "../ui/states.js";
import { archiveEach } from "../workspaces/changes.js";
import type { Attempt } from "./attempts.js";
import { ToBeWritten } from "./to-be-written.js";

/** It stays open after the rest are archived, since the command may not have been copied yet. */
export function WinnerDialog({ winner, rest, onClose }: { winner: Attempt; rest: Attempt[]; onClose(): void }) {
  // A fork that is made while this is open comes unticked.
  const [ids, setIds] = useState(() => rest.map(({ id }) => id));
  const archive = useAction(archiveEach, { inline: true });
  const offered = useMay("workspace.archive") && rest.length > 0;
  const ticked = rest.filter(({ id }) => ids.includes(id));
  const pull = shellWords(["coppice", "pull", winner.name]);
  return (
    <Dialog title={`Bring ${winner.name} home`} onClose={onClose}>
      <ToBeWritten id={winner.id} />
      <p className="muted">In your project's directory, merge its changes into your files:</p>
      <Snippet text={`${pull} --apply`} />
      <p className="muted">Or get them as a branch:</p>
      <Snippet text={pull} what="the command for a branch" />
      {offered && (
        <>
          <h3>Archive the rest?</h3>
          <p className="muted">
            Processes end, and links stop answering. Files and history are kept: you can unarchive.
          </p>
          <ul className="the-rest">
            {rest.map(({ id, name, last_command }) => (
              <li key={id} className="row">
                <Tick
                  label={name}
                  checked={ids.includes(id)}
                  onChange={({ target }) => setIds(target.checked ? [...ids, id] : ids.filter((one) => one !== id))}
                />
                {last_command && <JobBadge job={last_command} />}
              </li>
            ))}
          </ul>
        </>
      )}
      {archive.error && <Problem error={archive.error} />}
      <footer>
        <Button onClick={onClose}>Close</Button>
        {offered && ticked.length > 0 && (
          <Button look="danger" busy={archive.isPending} onClick={() => archive.mutate(ticked)}>
            Archive {count(ticked.length, "fork")}
          </Button>
        )}
      </footer>
    </Dialog>
  );
}
