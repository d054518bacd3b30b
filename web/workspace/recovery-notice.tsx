import "./setup-notices.css";
import { X } from "lucide-react";
import { useReducer } from "react";
import { Link } from "wouter";
import { describeRecovery } from "../../src/contract/fleet-wording.js";
import { Button } from "../ui/button.js";
import { Notice } from "../ui/states.js";
import type { TabProps } from "./tab.js";

const clock = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** A status has its last recovery for good, so this browser remembers a dismissal, until there is news. */
export function RecoveryNotice({ status }: Pick<TabProps, "status">) {
  const [, redraw] = useReducer((draws: number) => draws + 1, 0);
  const { workspace, recovery } = status;
  if (!recovery) return null;
  const [key, news] = [`coppice.recovery.${workspace.id}`, `${recovery.at_ms} ${recovery.fork?.id}`];
  if (localStorage.getItem(key) === news) return null;
  function dismiss() {
    localStorage.setItem(key, news);
    redraw();
  }
  return (
    <section className="stack setup-report" aria-label="Recovery">
      <Notice tone="warn">
        <p>
          {describeRecovery(status, clock.format).join(" ")}{" "}
          {recovery.fork && <Link href={`/workspaces/${recovery.fork.id}`}>Open it</Link>}
        </p>
      </Notice>
      <Button look="quiet" icon={X} label="Dismiss" onClick={dismiss} />
    </section>
  );
}
