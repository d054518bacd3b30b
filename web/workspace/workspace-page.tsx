import { useQuery } from "@tanstack/react-query";
import { LayoutTemplate } from "lucide-react";
import { type ComponentType, useMemo, useState } from "react";
import { Link, useLocation } from "wouter";
import { describeDurability } from "../../src/contract/fleet-wording.js";
import { hostImage } from "../../src/contract/image-terms.js";
import { CodeTab } from "../code/code-tab.js";
import { CompareTab } from "../compare/compare-tab.js";
import { SaveTemplateDialog } from "../images/template-dialogs.js";
import { client } from "../server/client.js";
import { isRefused } from "../server/refusal.js";
import { StateMark } from "../ui/badges.js";
import { Button } from "../ui/button.js";
import { Page } from "../ui/page.js";
import { Empty, Loaded } from "../ui/states.js";
import { Tabs } from "../ui/tabs.js";
import { visible } from "../ui/visible.js";
import { useWorkspaceActions } from "../workspaces/actions.js";
import { DiffTab } from "./diff/diff-tab.js";
import { FilesTab } from "./files/files-tab.js";
import { JobsTab } from "./jobs/jobs-tab.js";
import { LinksTab } from "./links/links-tab.js";
import { useMayChange } from "./may.js";
import { NetworkTab } from "./network/network-tab.js";
import { RecoveryNotice } from "./recovery-notice.js";
import { SecretsTab } from "./secrets/secrets-tab.js";
import { ServicesTab } from "./services/services-tab.js";
import { SetupNotices } from "./setup-notices.js";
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
  const [saving, setSaving] = useState(false);
  const maySave = useMayChange("workspace.create", status);
  const [parent] = lineage.ancestors;
  const base = `/workspaces/${id}`;
  const durability = describeDurability(status, lineage.head_snapshot !== null);
  const heading = (
    <div className="row wrap">
      <h1 className="clip">{name}</h1>
      <StateMark state={status.state} />
      {parent && (
        <p className="muted clip">
          · fork of <Link href={`/workspaces/${parent.id}`}>{parent.name}</Link>
        </p>
      )}
      {status.image.name !== hostImage && (
        <p className="muted clip" title={status.image.fingerprint}>
          · on <code>{visible(status.image.name)}</code>
        </p>
      )}
      {status.user !== "root" && (
        <p className="muted clip" title={`Its home is ${visible(status.home)}`}>
          · as <code>{visible(status.user)}</code>
        </p>
      )}
      {durability && (
        <p className="muted clip" title={durability}>
          · {!lineage.head_snapshot ? "no snapshot yet" : `head snapshot ${status.durable ? "" : "not yet "}in storage`}
        </p>
      )}
    </div>
  );
  const actions = (
    <>
      {buttons([{ id, name, state: status.state }])}
      {maySave && (
        <Button icon={LayoutTemplate} label="Save as template" onClick={() => setSaving(true)}>
          <span className="not-on-phone">Save as template</span>
        </Button>
      )}
    </>
  );
  return (
    <Page title={`${name} · ${title}`} heading={heading} actions={actions} wide>
      <RecoveryNotice status={status} />
      <SetupNotices status={status} base={base} />
      <Tabs label="Workspace" tabs={titles} base={base} current={part} />
      {Tab ? (
        <Tab {...{ workspace, status, lineage, base }} rest={rest.join("/")} />
      ) : (
        <Empty title="There is no such tab" />
      )}
      {dialog}
      {saving && <SaveTemplateDialog workspace={status.workspace} onClose={() => setSaving(false)} />}
    </Page>
  );
}
