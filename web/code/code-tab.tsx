import "./code.css";
import { Preview } from "../preview/preview.js";
import { useOverview } from "../server/queries.js";
import { Segments } from "../ui/field.js";
import { Loaded } from "../ui/states.js";
import { useUrlState } from "../ui/url-state.js";
import type { TabProps } from "../workspace/tab.js";
import { Feed } from "./feed/feed.js";
import { TerminalPane } from "./terminal/terminal-pane.js";
import { ToolPane } from "./tools/tool-pane.js";

const panes = { preview: "Preview", tools: "Call a tool" };

export function CodeTab({ workspace, status }: TabProps) {
  const [asked, choose] = useUrlState("pane", "preview");
  // An archived workspace's name may be another's by now.
  const { id, name } = status.workspace;
  const pane = asked === "tools" ? asked : "preview";
  return (
    <div className="code-tab">
      <TerminalPane workspace={workspace} state={status.state} />
      <section className="card" aria-label={panes[pane]}>
        <header>
          <Segments label="Beside the terminal" options={panes} value={pane} onChange={choose} />
        </header>
        {pane === "tools" ? (
          <ToolPane workspace={{ id, name: status.state === "archived" ? id : name }} />
        ) : (
          <OwnPreview id={workspace.id} />
        )}
      </section>
      <Feed id={workspace.id} />
    </div>
  );
}

function OwnPreview({ id }: { id: string }) {
  return (
    <Loaded query={useOverview()}>
      {(all) => {
        const workspace = all.find((one) => one.id === id);
        return workspace && <Preview workspace={workspace} />;
      }}
    </Loaded>
  );
}
