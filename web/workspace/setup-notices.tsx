import "./setup-notices.css";
import { X } from "lucide-react";
import { Link } from "wouter";
import { describeSetup } from "../../src/contract/setup-wording.js";
import { Button } from "../ui/button.js";
import { Notice, Problem, Prose } from "../ui/states.js";
import { visible } from "../ui/visible.js";
import { setReport, useReport } from "../workspaces/setup-reports.js";
import type { TabProps } from "./tab.js";

export function SetupNotices({ status: { workspace, devcontainer }, base }: Pick<TabProps, "status" | "base">) {
  const report = useReport(workspace.id) ?? { setup: undefined };
  const [setup, failure] = "setup" in report ? [report.setup] : [undefined, report.failure];
  const lines = [...new Set(describeSetup(setup))];
  return (
    <>
      {(failure || lines.length > 0) && (
        <section className="stack setup-report" aria-label="How it was set up">
          {failure && <Problem error={failure} />}
          {lines.length > 0 && (
            <Notice tone={setup?.unsupported.length ? "warn" : "info"}>
              {lines.map((line) => (
                <p key={line}>
                  <Prose text={visible(line)} />
                </p>
              ))}
            </Notice>
          )}
          <Button look="quiet" icon={X} label="Dismiss" onClick={() => setReport(workspace.id, undefined)} />
        </section>
      )}
      {devcontainer && !devcontainer.ready && !failure && (
        <Notice tone="warn">
          <p>
            The set-up of <code>{visible(devcontainer.file)}</code> has not finished: it is still running, or it failed.{" "}
            <Link href={`${base}/jobs`}>Its jobs</Link> show which, and <code>coppice setup {workspace.name}</code> runs
            it again.
          </p>
        </Notice>
      )}
    </>
  );
}
