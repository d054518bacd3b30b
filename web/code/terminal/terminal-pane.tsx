import { useQuery } from "@tanstack/react-query";
import { Bot, Plus, SquareTerminal, X } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { duration } from "../../../src/contract/wording.js";
import type { State, Workspace } from "../../../src/sdk/index.js";
import { useAction } from "../../server/action.js";
import { useMay } from "../../server/queries.js";
import { Button } from "../../ui/button.js";
import { FormDialog } from "../../ui/dialog.js";
import { Segments } from "../../ui/field.js";
import { onDemand } from "../../ui/on-demand.js";
import { Card } from "../../ui/page.js";
import { Empty, Loaded, Notice, Problem } from "../../ui/states.js";
import { useUrlState } from "../../ui/url-state.js";
import { AgentHelp } from "./agent-help.js";
import { Ending } from "./ending.js";

const Screen = onDemand(async () => {
  const { Screen, fontLoaded } = await import("./screen.js");
  await fontLoaded();
  return Screen;
});

/** A shell wakes its workspace and keeps it awake, so none is opened but by a button. */
export function TerminalPane({ workspace, state }: { workspace: Workspace; state: State }) {
  const may = useMay("workspace.exec");
  const query = useQuery({
    queryKey: ["terminals", workspace.id],
    queryFn: () => workspace.terminals.list(),
    enabled: may,
    gcTime: 0,
  });
  const terminals = query.data ?? [];
  const [chosen, choose] = useUrlState("terminal");
  const id = chosen || terminals.at(-1)?.terminal_id;
  const current = terminals.find(({ terminal_id }) => terminal_id === id);
  const [drawn, setDrawn] = useState<string>();
  const [opened, setOpened] = useState<string>();
  const [dialog, setDialog] = useState<"agent" | "end">();
  const exit = useRef<HTMLDivElement>(null);
  if (current && drawn !== id) setDrawn(id);
  useEffect(() => {
    if (id && !chosen) choose(id);
  });

  const open = useAction(
    async () => {
      const { terminal_id } = await workspace.terminals.open({ mcp: true });
      await query.refetch();
      setOpened(terminal_id);
      choose(terminal_id);
    },
    { inline: true },
  );
  const opening = { busy: open.isPending, onClick: () => open.mutate() };
  const opener = state !== "archived" && (
    <Button look="primary" icon={SquareTerminal} {...opening}>
      {state === "running" ? "Open" : "Wake and open"} {id ? "a new terminal" : "a terminal"}
    </Button>
  );
  const numbers = Object.fromEntries(terminals.map(({ terminal_id }, index) => [terminal_id, index + 1]));
  const actions = (
    <>
      {terminals.length > (current ? 1 : 0) && (
        <Segments label="Terminals" options={numbers} value={id ?? ""} onChange={choose} />
      )}
      {current && (
        <>
          <Button look="quiet" icon={Bot} onClick={() => setDialog("agent")}>
            Run an agent
          </Button>
          <Button look="quiet" icon={Plus} label="Open another terminal" {...opening} />
          <Button look="quiet" icon={X} label="Close the terminal" onClick={() => setDialog("end")} />
        </>
      )}
    </>
  );

  const body = () =>
    !id ? (
      <Empty title={opener ? "No terminal is open" : "Archived"} action={opener}>
        {opener
          ? "A terminal outlasts a reload of this page, and keeps the workspace running. An agent that you start in it can use the workspace's tools."
          : "Unarchive the workspace to open a terminal."}
      </Empty>
    ) : drawn !== id ? (
      <Empty title="This terminal is gone" action={opener}>
        <Ending {...{ workspace, id }} />
      </Empty>
    ) : (
      <>
        <Screen
          key={id}
          workspace={workspace.id}
          id={id}
          gone={!current}
          takesFocus={opened === id}
          onLeave={() => exit.current?.focus()}
        />
        <div className="screen-foot" ref={exit} tabIndex={-1}>
          {current ? (
            <p className="muted">
              <span className="not-on-phone">
                <kbd>F6</kbd> leaves the terminal.{" "}
              </span>
              It runs on for {duration(current.keep_ms)} after you leave this tab.
            </p>
          ) : (
            <Notice>
              <div className="row wrap">
                <p className="grow" role="status">
                  <Ending {...{ workspace, id }} />
                </p>
                {opener}
              </div>
            </Notice>
          )}
        </div>
      </>
    );

  return (
    <Card title="Terminal" actions={actions}>
      {open.error && <Problem error={open.error} />}
      {may ? (
        <Loaded query={query}>{body}</Loaded>
      ) : (
        <Empty title="No terminal">It takes a sign-in that may run commands.</Empty>
      )}
      {dialog === "agent" && <AgentHelp onClose={() => setDialog(undefined)} />}
      {dialog === "end" && id && (
        <FormDialog
          title="Close this terminal?"
          verb="Close it"
          danger
          onSubmit={() => workspace.terminals.end(id)}
          onClose={() => setDialog(undefined)}
        >
          <p>The programs that run in it are hung up on. Files are kept.</p>
        </FormDialog>
      )}
    </Card>
  );
}
