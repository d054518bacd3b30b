import "./preview.css";
import { useQuery } from "@tanstack/react-query";
import { ArrowUpRight, Play, RotateCw, ZoomIn, ZoomOut } from "lucide-react";
import { useEffect, useState } from "react";
import type { WorkspaceOverview } from "../../src/sdk/index.js";
import { client } from "../server/client.js";
import { useMay, useOverview } from "../server/queries.js";
import { Button } from "../ui/button.js";
import { Empty, Loaded } from "../ui/states.js";
import { useUrlState } from "../ui/url-state.js";
import { Frame } from "./frame.js";
import { PortChoice, PortForm, portsOf } from "./ports.js";

interface Props {
  workspace: WorkspaceOverview;
  /** The app is loaded again when this changes. */
  version?: string | undefined;
}

/** A workspace's app, filling the parent. The port is kept in the URL, so the previews of one page share it. */
export function Preview({ workspace, version }: Props) {
  const { name, state, links } = workspace;
  const [chosen, choose] = useUrlState("port");
  const [reloads, setReloads] = useState(0);
  const [zoomedOut, setZoomedOut] = useState(false);
  // A fork has the services of its parent, but not the links that say which of them is the app.
  const parent = useOverview().data?.find(({ id }) => id === workspace.parent_id);
  const ports = portsOf(workspace, parent?.links.map(({ port }) => port) ?? []);
  const port = chosen ? Number(chosen) : [...ports.keys()][0];
  const url = links.find((link) => link.port === port)?.url;
  const may = useMay("link.manage");
  return (
    <section className="preview" aria-label={`Preview of ${name}`}>
      {state === "archived" ? (
        <Empty title="Archived">Unarchive it to see its app.</Empty>
      ) : !may ? (
        <Empty title="No preview">It takes a sign-in that may manage links.</Empty>
      ) : !port ? (
        <PortForm onChoose={choose} />
      ) : (
        <>
          <div className="row preview-bar">
            <PortChoice {...{ ports, port }} onChoose={choose} />
            <span className="grow" />
            <Button
              look="quiet"
              icon={zoomedOut ? ZoomIn : ZoomOut}
              label={zoomedOut ? "Zoom in" : "Zoom out"}
              onClick={() => setZoomedOut(!zoomedOut)}
            />
            <Button look="quiet" icon={RotateCw} label="Reload the app" onClick={() => setReloads(reloads + 1)} />
            {url && (
              <a className="button quiet icon" href={url} target="_blank" rel="noreferrer" title="Open in a tab">
                <ArrowUpRight />
              </a>
            )}
          </div>
          <div className={zoomedOut ? "preview-stage zoomed-out" : "preview-stage"}>
            <App key={`${workspace.id} ${port} ${reloads} ${version}`} {...{ workspace, port }} />
          </div>
        </>
      )}
    </section>
  );
}

/** A visit wakes a workspace. So the frame waits for a click, or for a check, which wakes nothing, to find the app. */
function App({ workspace: { id, name, state }, port }: { workspace: WorkspaceOverview; port: number }) {
  const [framed, setFramed] = useState(false);
  const running = state === "running";
  const check = useQuery({
    queryKey: ["port", id, port],
    queryFn: () => client.workspace(id).checkPort(port),
    enabled: running && !framed,
    gcTime: 0,
  });
  const found = check.isFetchedAfterMount && check.data?.listening ? check.dataUpdatedAt : 0;
  useEffect(() => {
    if (found) setFramed(true);
  }, [found]);
  useEffect(() => {
    if (!running) setFramed(false);
  }, [running]);

  if (framed) return <Frame {...{ id, name, port }} />;
  if (running) {
    return (
      <Loaded query={check}>
        {({ listening, service }) =>
          !listening && (
            <Empty title={`Nothing listens on port ${port}`}>
              The app appears here once {service ? `the service ${service}` : "something"} does.
            </Empty>
          )
        }
      </Loaded>
    );
  }
  const wake = (
    <Button icon={Play} onClick={() => setFramed(true)}>
      Wake and preview
    </Button>
  );
  return <Empty title={state === "never_started" ? "Not started" : "Paused"} action={wake} />;
}
