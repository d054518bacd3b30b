import { Check, LoaderCircle, X } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "../ui/button.js";
import { type Attempt, verdictOf } from "./attempts.js";

interface Props {
  attempts: Attempt[];
  shown: Attempt[];
  onShow(attempts: Attempt[]): void;
  children: ReactNode;
}

const marks = {
  passed: <Check className="good" role="img" aria-label="passed" />,
  failed: <X className="bad" role="img" aria-label="failed" />,
  running: <LoaderCircle className="info spin" role="img" aria-label="running" />,
};

/** Every attempt with its result, and the choice of those that get a column. */
export function Roster({ attempts, shown, onShow, children }: Props) {
  const toggle = (attempt: Attempt) => onShow(attempts.filter((one) => shown.includes(one) !== (one === attempt)));
  const groups = Object.keys(marks).map((verdict) => ({
    verdict,
    members: attempts.filter((one) => verdictOf(one) === verdict),
  }));
  return (
    <div className="roster">
      {children}
      <fieldset className="roster-forks" aria-label="Forks to show">
        {attempts.map((attempt) => {
          const verdict = verdictOf(attempt);
          return (
            <button
              key={attempt.id}
              type="button"
              aria-pressed={shown.includes(attempt)}
              onClick={() => toggle(attempt)}
            >
              <span className="clip">{attempt.name}</span>
              {verdict && marks[verdict]}
            </button>
          );
        })}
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
