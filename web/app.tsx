import { Link, Route, Switch } from "wouter";
import { ConnectPage } from "./connect/connect-page.js";
import { useServerInfo } from "./server/queries.js";
import { Connection } from "./shell/connection.js";
import { Header } from "./shell/header.js";
import { StopBanner } from "./shell/stop-banner.js";
import { onDemand } from "./ui/on-demand.js";
import { Page } from "./ui/page.js";
import { Empty, Loaded } from "./ui/states.js";
import { Toasts } from "./ui/toasts.js";
import { WorkspacesPage } from "./workspaces/workspaces-page.js";

const WorkspacePage = onDemand(async () => (await import("./workspace/workspace-page.js")).WorkspacePage);
const ImagesPage = onDemand(async () => (await import("./images/images-page.js")).ImagesPage);
const ServersPage = onDemand(async () => (await import("./servers/servers-page.js")).ServersPage);
const SettingsPage = onDemand(async () => (await import("./settings/settings-page.js")).SettingsPage);

/** The server serves the app at these paths, by their first part: see src/server/dashboard. */
export function App() {
  return (
    <>
      <a className="skip" href="#content">
        Skip to the content
      </a>
      <Header />
      <Connection />
      <StopBanner />
      <main id="content" tabIndex={-1}>
        <Loaded query={useServerInfo()}>
          {() => (
            <Switch>
              <Route path="/">
                <WorkspacesPage view="list" />
              </Route>
              <Route path="/tree">
                <WorkspacesPage view="tree" />
              </Route>
              <Route path="/connect" component={ConnectPage} />
              <Route path="/workspaces/:id/*?">{({ id }) => <WorkspacePage key={id} id={id} />}</Route>
              <Route path="/images" component={ImagesPage} />
              <Route path="/servers" component={ServersPage} />
              <Route path="/settings/*?" component={SettingsPage} />
              <Route>
                <Page title="Not found">
                  <Empty title="There is no such page">
                    <Link href="/">Go to your workspaces</Link>
                  </Empty>
                </Page>
              </Route>
            </Switch>
          )}
        </Loaded>
      </main>
      <Toasts />
    </>
  );
}
