import type { ReactNode } from "react";
import { JobMark } from "../ui/badges.js";
import { Button } from "../ui/button.js";
import { verdictOf } from "../ui/commands.js";
import type { Attempt } from "./attempts.js";

interface Props {
  attempts: Attempt[];
  shown: Attempt[];
  onShow(attempts: Attempt[]): void;
  children: ReactNode;
}

/** Every attempt with its result, and the choice of those that get a column. */
export function Roster({ attempts, shown, onShow, children }: Props) {
  const toggle = (attempt: Attempt) => onShow(attempts.filter((one) => shown.includes(one) !== (one === attempt)));
  const groups = ["passed", "failed", "running"].map((verdict) => ({
    verdict,
    members: attempts.filter(({ last_command: job }) => job && verdictOf(job) === verdict),
  }));
  return (
    <div className="roster">
      {children}
      <fieldset className="roster-forks" aria-label="Forks to show">
        {attempts.map((attempt) => (
          <button key={attempt.id} type="button" aria-pressed={shown.includes(attempt)} onClick={() => toggle(attempt)}>
            <span className="clip">{attempt.name}</span>
            {attempt.last_command && <JobMark job={attempt.last_command} />}
          </button>
        ))}
      </fieldset>
      <fieldset className="roster-groups" aria-label="Show only">
        {groups.map(
          ({ verdict, members }) =>
            members.length > 0 && (
              <Button key={verdict} look="quiet" title="Show only these" onClick={() => onShow(members)}>
                {members.length} {verdict}
              </Button>
            ),
        )}
        {shown.length < attempts.length && (
          <Button look="quiet" onClick={() => onShow(attempts)}>
            Show all
          </Button>
        )}
      </fieldset>
    </div>
  );
}
