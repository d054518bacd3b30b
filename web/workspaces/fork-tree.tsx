import "./fork-tree.css";
import { Columns2 } from "lucide-react";
import { useMemo } from "react";
import { Link } from "wouter";
import { count, describeOutcome } from "../../src/contract/wording.js";
import type { WorkspaceOverview } from "../../src/sdk/index.js";
import { JobMark, StateMark } from "../ui/badges.js";
import { commandText } from "../ui/commands.js";
import { type Branch, familiesOf } from "./families.js";

type Tree = Branch<WorkspaceOverview>;

/** Deeper than this, a tree that grows to the right would leave the window, so it grows downwards. */
const widestDepth = 3;

/**
 * Forks that have none of their own share one twig, as a grid. So a hundred attempts take a dozen rows, where a line to
 * each would take a hundred.
 */
export function ForkTree({ all, wanted }: { all: WorkspaceOverview[]; wanted: WorkspaceOverview[] }) {
  const families = useMemo(() => familiesOf(all, wanted), [all, wanted]);
  const single = families.filter(({ depth }) => depth === 0).map(({ workspace }) => workspace);
  return (
    <>
      {families.map(
        (family) =>
          family.depth > 0 && (
            <section
              key={family.workspace.id}
              aria-label={`The forks of ${family.workspace.name}`}
              className={`card padded tree ${family.depth > widestDepth ? "downwards" : "sideways"}`}
            >
              <Limb tree={family} />
            </section>
          ),
      )}
      {single.length > 0 && (
        <section className="card padded stack tree" aria-label="Without forks">
          <h2 className="muted">Without forks</h2>
          <Leaves leaves={single} />
        </section>
      )}
    </>
  );
}

function Limb({ tree }: { tree: Tree }) {
  // A line of only children is drawn straight, or a long one would be indented off the page.
  const line = [tree];
  let last = tree;
  while (last.leaves.length === 0 && last.branches.length === 1) {
    last = last.branches[0] as Tree;
    line.push(last);
  }
  const { workspace, branches, leaves } = last;
  return (
    <div className="limb">
      {line.map((joint) => (
        <div key={joint.workspace.id} className="joint">
          <Node workspace={joint.workspace} />
        </div>
      ))}
      <ul className="twigs">
        {branches.map((branch) => (
          <li key={branch.workspace.id}>
            <Limb tree={branch} />
          </li>
        ))}
        {leaves.length > 0 && (
          <li>
            <div className={leaves.length > 1 ? "bunch" : undefined}>
              <Leaves leaves={leaves} />
              {leaves.length > 1 && (
                <Link href={`/workspaces/${workspace.id}/compare`} className="row muted">
                  <Columns2 />
                  Compare {count(leaves.length + branches.length, "fork")}
                  <span className="unseen"> of {workspace.name}</span>
                </Link>
              )}
            </div>
          </li>
        )}
      </ul>
    </div>
  );
}

function Leaves({ leaves }: { leaves: WorkspaceOverview[] }) {
  return (
    <ul className="leaves">
      {leaves.map((leaf) => (
        <li key={leaf.id}>
          <Node workspace={leaf} />
        </li>
      ))}
    </ul>
  );
}

function Node({ workspace: { id, name, state, last_command: job } }: { workspace: WorkspaceOverview }) {
  const result = job && `${commandText(job.argv)}: ${job.queued ? "queued" : describeOutcome(job.outcome)}`;
  return (
    <Link href={`/workspaces/${id}`} className={`node ${state}`} title={result ? `${name}\n${result}` : name}>
      <StateMark state={state} bare />
      <span className="clip grow">{name}</span>
      {result && <JobMark job={job} label={result} />}
    </Link>
  );
}
