import { Snippet } from "../ui/copy.js";
import { Card, Page } from "../ui/page.js";
import { ConnectAgent } from "./connect-agent.js";

const loop = `coppice create app --from .
coppice run app -- npm ci
coppice fork app --count 3
coppice run 'app-*' -- npm test`;

export function GettingStarted() {
  return (
    <>
      <ConnectAgent />
      <Card title="Or start from a terminal" about="In your project. Its uncommitted changes come along.">
        <div className="padded">
          <Snippet text={loop} what="the commands" />
        </div>
      </Card>
    </>
  );
}

export function ConnectPage() {
  return (
    <Page title="Connect">
      <GettingStarted />
    </Page>
  );
}
