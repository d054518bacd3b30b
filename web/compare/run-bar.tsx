import { CircleStop, Play } from "lucide-react";
import { type FormEvent, useState } from "react";
import { useAction } from "../server/action.js";
import { client } from "../server/client.js";
import { useMay } from "../server/queries.js";
import { Button } from "../ui/button.js";
import { inShell } from "../ui/commands.js";
import { Problem } from "../ui/states.js";
import type { Attempt } from "./attempts.js";

interface Props {
  attempts: Attempt[];
  shown: Attempt[];
  /** One of those two. Enter and the main button run on these, and the other takes a button of its own. */
  chosen: Attempt[];
}

/** The server runs the batch, and each result arrives as its workspace's last command. So leaving the page loses none. */
export function RunBar({ attempts, shown, chosen }: Props) {
  const [line, setLine] = useState("");
  const run = useAction(
    (targets: Attempt[]) =>
      client.batches.run([{ workspaces: targets.map(({ id }) => id).join(), argv: inShell(line) }], { waitMs: 0 }),
    { inline: true },
  );
  const stop = useAction((id: string) => client.batches.wait(id, { signal: AbortSignal.abort() }));
  if (!useMay("workspace.exec")) return null;

  const unended = new Set(attempts.flatMap(({ running }) => running.map(({ exec_id }) => exec_id)));
  const batch = run.data?.results.some(({ exec_id }) => unended.has(exec_id)) && run.data.batch_id;
  const other = chosen === attempts ? shown : attempts;
  const labelOf = (targets: Attempt[]) =>
    targets.length < attempts.length
      ? `Run on the ${targets.length} shown`
      : attempts.length > 1
        ? `Run on all ${attempts.length}`
        : "Run";
  function onSubmit(event: FormEvent) {
    event.preventDefault();
    const { submitter } = event.nativeEvent as SubmitEvent;
    if (!run.isPending) run.mutate(submitter?.getAttribute("name") === "other" ? other : chosen);
  }
  return (
    <>
      <form className="row wrap run-bar" onSubmit={onSubmit}>
        <input
          className="mono"
          aria-label="Command"
          placeholder="A command for each fork, such as npm test"
          required
          autoCapitalize="off"
          autoCorrect="off"
          spellCheck={false}
          value={line}
          onChange={({ target }) => setLine(target.value)}
        />
        <Button type="submit" look="primary" icon={Play} busy={run.isPending} disabled={chosen.length === 0}>
          {labelOf(chosen)}
        </Button>
        {other.length > 0 && shown.length < attempts.length && (
          <Button type="submit" name="other">
            {labelOf(other)}
          </Button>
        )}
        {batch && (
          <Button icon={CircleStop} busy={stop.isPending} onClick={() => stop.mutate(batch)}>
            Stop
          </Button>
        )}
      </form>
      {run.error && <Problem error={run.error} />}
    </>
  );
}
