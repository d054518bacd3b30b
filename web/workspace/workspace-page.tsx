import { useQuery } from "@tanstack/react-query";
import { type ComponentType, useMemo } from "react";
import { Link, useLocation } from "wouter";
import { CodeTab } from "../code/code-tab.js";
import { CompareTab } from "../compare/compare-tab.js";
import { client } from "../server/client.js";
import { isRefused } from "../server/refusal.js";
import { StateMark } from "../ui/badges.js";
import { Page } from "../ui/page.js";
import { Empty, Loaded } from "../ui/states.js";
import { Tabs } from "../ui/tabs.js";
import { useWorkspaceActions } from "../workspaces/actions.js";
import { DiffTab } from "./diff/diff-tab.js";
import { FilesTab } from "./files/files-tab.js";
import { JobsTab } from "./jobs/jobs-tab.js";
import { LinksTab } from "./links/links-tab.js";
import { NetworkTab } from "./network/network-tab.js";
import { SecretsTab } from "./secrets/secrets-tab.js";
import { ServicesTab } from "./services/services-tab.js";
import type { TabProps } from "./tab.js";
import { TimelineTab } from "./timeline/timeline-tab.js";

const tabs: [part: string, title: string, Tab: ComponentType<TabProps>][] = [
  ["", "Timeline", TimelineTab],
  ["code", "Code", CodeTab],
  ["compare", "Compare", CompareTab],
  ["jobs", "Jobs", JobsTab],
  ["services", "Services", ServicesTab],
  ["files", "Files", FilesTab],
  ["diff", "Diff", DiffTab],
  ["links", "Links", LinksTab],
  ["secrets", "Secrets", SecretsTab],
  ["network", "Network", NetworkTab],
];
const titles = tabs.map(([part, title]): [string, string] => [part, title]);

/** `id` may be a name too. */
export function WorkspacePage({ id }: { id: string }) {
  const query = useQuery({
    queryKey: ["workspace", id],
    async queryFn() {
      const [status, lineage] = await Promise.all([client.workspace(id).status(), client.workspace(id).lineage()]);
      return { status, lineage };
    },
  });
  if (query.data && !isRefused(query.error)) return <Opened {...query.data} />;
  return (
    <Page title="Workspace" wide>
      <Loaded query={query}>{() => null}</Loaded>
    </Page>
  );
}

function Opened({ status, lineage }: Pick<TabProps, "status" | "lineage">) {
  const { id, name } = status.workspace;
  const [, , , part = "", ...rest] = useLocation()[0].split("/");
  const [, title = "Not found", Tab] = tabs.find(([known]) => known === part) ?? [];
  const workspace = useMemo(() => client.workspace(id), [id]);
  const { buttons, dialog } = useWorkspaceActions();
  const [parent] = lineage.ancestors;
  const base = `/workspaces/${id}`;
  const heading = (
    <div className="row wrap">
      <h1 className="clip">{name}</h1>
      <StateMark state={status.state} />
      {parent && (
        <p className="muted clip">
          · fork of <Link href={`/workspaces/${parent.id}`}>{parent.name}</Link>
        </p>
      )}
    </div>
  );
  return (
    <Page title={`${name} · ${title}`} heading={heading} actions={buttons([{ id, name, state: status.state }])} wide>
      <Tabs label="Workspace" tabs={titles} base={base} current={part} />
      {Tab ? (
        <Tab {...{ workspace, status, lineage, base }} rest={rest.join("/")} />
      ) : (
        <Empty title="There is no such tab" />
      )}
      {dialog}
    </Page>
  );
}
