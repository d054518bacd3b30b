import { Server } from "lucide-react";
import type { WorkspaceOverview } from "../../src/sdk/index.js";
import { Badge, JobBadge } from "../ui/badges.js";
import { commandText } from "../ui/commands.js";

/** What a workspace runs now, or else how its last command ended. */
export function Doing({ workspace: { running, last_command, services, state } }: { workspace: WorkspaceOverview }) {
  const job = running[0] ?? last_command;
  const serving = state === "running" ? services.map(({ name }) => name) : [];
  return (
    <span className="row doing">
      {job && <JobBadge job={job} />}
      {job && <code className="clip muted">{commandText(job.argv)}</code>}
      {running.length > 1 && <Badge tone="info">+{running.length - 1}</Badge>}
      {serving.length > 0 && (
        <span className="badge plain not-on-phone" title={`Services: ${serving.join(", ")}`}>
          <Server />
          <span className="clip">{serving.length > 1 ? `${serving.length} services` : serving[0]}</span>
        </span>
      )}
    </span>
  );
}
