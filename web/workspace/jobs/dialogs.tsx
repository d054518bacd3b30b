import { useLocation } from "wouter";
import { limits } from "../../../src/contract/limits.js";
import type { JobSummary, Workspace } from "../../../src/sdk/index.js";
import { useServerInfo } from "../../server/queries.js";
import { inShell } from "../../ui/commands.js";
import { FormDialog } from "../../ui/dialog.js";
import { Field, Tick } from "../../ui/field.js";
import type { TabProps } from "../tab.js";
import { Command } from "../text/command.js";

export function RunDialog({ workspace, status, base, onClose }: TabProps & { onClose(): void }) {
  const [, navigate] = useLocation();
  const minutes = Math.ceil((useServerInfo().data?.exec_timeout_ms ?? 0) / 60_000);
  async function run(field: (name: string) => string) {
    const job = await workspace.start(inShell(field("command")), {
      cwd: field("cwd") || undefined,
      timeoutMs: Number(field("minutes")) * 60_000,
      snapshot: field("snapshot") !== "",
    });
    // Lets go of the stream that started it.
    await job.watch(AbortSignal.abort());
    navigate(`${base}/jobs/${job.id}`);
  }
  return (
    <FormDialog title="Run a command" verb="Run" onClose={onClose} onSubmit={run}>
      <Field
        label="Command"
        {...{ name: "command", className: "mono", placeholder: "npm test", required: true }}
        hint={`It runs in sh, as root.${status.state === "running" ? "" : " This starts the workspace."}`}
      />
      <Field label="Directory" name="cwd" className="mono" placeholder="~/work, or else ~" />
      <Field
        label="Timeout in minutes"
        {...{ name: "minutes", type: "number", min: 1, max: limits.timeoutMs / 60_000, required: true }}
        defaultValue={minutes}
      />
      <Tick name="snapshot" label="Take a snapshot first, to be able to undo it" />
    </FormDialog>
  );
}

export function KillDialog({ workspace, job, onClose }: { workspace: Workspace; job: JobSummary; onClose(): void }) {
  const kill = () => workspace.job(job.exec_id).cancel();
  return (
    <FormDialog title="Kill this job?" verb="Kill" danger onClose={onClose} onSubmit={kill}>
      <Command argv={job.argv} />
      <p className="muted">It ends at once, with all that it started. Its log and the files that it wrote are kept.</p>
    </FormDialog>
  );
}
