import "./settings.css";
import type { ComponentType } from "react";
import { Redirect, useLocation } from "wouter";
import type { Action } from "../../src/sdk/index.js";
import { useServerInfo } from "../server/queries.js";
import { Page } from "../ui/page.js";
import { Empty } from "../ui/states.js";
import { Tabs } from "../ui/tabs.js";
import { Accounts } from "./accounts.js";
import { AuditLog } from "./audit-log.js";
import { Devices } from "./devices.js";
import { EmergencyStop } from "./emergency-stop.js";
import { Keys } from "./keys.js";
import { Nodes } from "./nodes.js";
import { AccountPlans } from "./plans/account-plans.js";
import { OwnUsage } from "./plans/usage.js";
import { Secrets } from "./secrets.js";

const sections: [part: string, title: string, needs: Action, Section: ComponentType][] = [
  ["keys", "API keys", "key.manage", Keys],
  ["devices", "Devices", "account.session", Devices],
  ["secrets", "Secrets", "secret.manage", Secrets],
  ["usage", "Usage", "account.credits", OwnUsage],
  ["accounts", "Accounts", "user.manage", Accounts],
  ["limits", "Limits", "user.manage", AccountPlans],
  ["nodes", "Nodes", "server.configure", Nodes],
  ["audit", "Audit log", "user.manage", AuditLog],
  ["stop", "Emergency stop", "server.stop", EmergencyStop],
];

export function SettingsPage() {
  const [, , part] = useLocation()[0].split("/");
  const actions = useServerInfo().data?.actions ?? [];
  const offered = sections.filter(([, , needs]) => actions.includes(needs));
  if (!part) return <Redirect to="/settings/keys" replace />;
  const [, title = "Not found", , Section] = offered.find(([known]) => known === part) ?? [];
  return (
    <Page title={`Settings · ${title}`} heading={<h1>Settings</h1>}>
      <Tabs label="Settings" tabs={offered.map(([part, title]) => [part, title])} base="/settings" current={part} />
      {Section ? (
        <Section />
      ) : sections.some(([known]) => known === part) ? (
        <Empty title="This section is for administrators">Ask one to make the change, or to give you the rank.</Empty>
      ) : (
        <Empty title="There is no such section" />
      )}
    </Page>
  );
}
