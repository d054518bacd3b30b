import "./compare.css";
import { GitFork } from "lucide-react";
import { useState } from "react";
import { useOverview } from "../server/queries.js";
import { Button } from "../ui/button.js";
import { Segments } from "../ui/field.js";
import { Empty, Loaded } from "../ui/states.js";
import { useUrlState } from "../ui/url-state.js";
import { useMayChange } from "../workspace/may.js";
import type { TabProps } from "../workspace/tab.js";
import { ForkDialog } from "../workspaces/dialogs.js";
import { type Attempt, namesOf, shownOf } from "./attempts.js";
import { Column } from "./column.js";
import { Roster } from "./roster.js";
import { RunBar } from "./run-bar.js";
import { WinnerDialog } from "./winner-dialog.js";

const families = { forks: "Its forks", siblings: "Its siblings" };

export function CompareTab(props: TabProps) {
  return <Loaded query={useOverview()}>{(all) => <Family all={all} {...props} />}</Loaded>;
}

function Family({ all, status, lineage }: TabProps & { all: Attempt[] }) {
  const { id } = status.workspace;
  const [of, setOf] = useUrlState("of", "forks");
  const [named, setNamed] = useUrlState("forks");
  const [winnerName, setWinner] = useUrlState("winner");
  const [forking, setForking] = useState(false);
  const mayFork = useMayChange("workspace.fork", status);

  const forksOf = (parent?: string) => all.filter((one) => one.parent_id === parent && one.state !== "archived");
  const [forks, siblings] = [forksOf(id), forksOf(lineage.ancestors[0]?.id)];
  const family = forks.length === 0 || (of === "siblings" && siblings.length > 0) ? "siblings" : "forks";
  const attempts = { forks, siblings }[family];
  const shown = shownOf(attempts, named, id);
  // Until the person chooses, the first few columns stand for the whole family.
  const chosen = named ? shown : attempts;
  const winner = attempts.find(({ name }) => name === winnerName);

  const fork = mayFork && (
    <Button look="primary" icon={GitFork} onClick={() => setForking(true)}>
      Make forks
    </Button>
  );
  return (
    <>
      {attempts.length === 0 ? (
        <div className="card">
          <Empty title="No forks to compare" action={fork}>
            Fork this workspace, and try something else in each fork. Their apps, results and changes show here side by
            side.
          </Empty>
        </div>
      ) : (
        <>
          <RunBar {...{ attempts, shown, chosen }} />
          <Roster {...{ attempts, shown }} onShow={(wanted) => setNamed(namesOf(wanted))}>
            {forks.length > 0 && siblings.length > 1 && (
              <Segments
                label="Compare"
                options={families}
                value={family}
                onChange={(other) => {
                  setNamed("");
                  setOf(other);
                }}
              />
            )}
          </Roster>
          {shown.length === 0 ? (
            <div className="card">
              <Empty title="No fork is shown">Choose some above.</Empty>
            </div>
          ) : (
            <div className="attempts">
              {shown.map((attempt) => (
                <Column key={attempt.id} attempt={attempt} onChoose={() => setWinner(attempt.name)} />
              ))}
            </div>
          )}
        </>
      )}
      {winner && (
        <WinnerDialog winner={winner} rest={chosen.filter((one) => one !== winner)} onClose={() => setWinner("")} />
      )}
      {forking && <ForkDialog targets={[status.workspace]} onClose={() => setForking(false)} />}
    </>
  );
}
