import { KeyRound } from "lucide-react";
import { isLoopback } from "../../src/contract/settings.js";
import { useAction } from "../server/action.js";
import { client } from "../server/client.js";
import { Button } from "../ui/button.js";
import { Snippet } from "../ui/copy.js";
import { Segments } from "../ui/field.js";
import { Card } from "../ui/page.js";
import { Prose } from "../ui/states.js";
import { useUrlState } from "../ui/url-state.js";
import { clients } from "./snippets.js";

type Known = keyof typeof clients;

const url = `${location.origin}/mcp`;
const titles = Object.fromEntries(Object.entries(clients).map(([name, { title }]) => [name, title]));

export function ConnectAgent() {
  const [named, choose] = useUrlState("client", "claude");
  const chosen = named === "web" || Object.hasOwn(clients, named) ? named : "claude";
  return (
    <Card title="Connect an agent" about="It gets tools to create workspaces, run commands, fork and share links.">
      <div className="stack padded">
        <div>
          <Segments
            label="Client"
            options={{ ...titles, web: "claude.ai, ChatGPT" }}
            value={chosen}
            onChange={choose}
          />
        </div>
        {chosen === "web" ? <Connector /> : <OnComputer key={chosen} name={chosen as Known} />}
      </div>
    </Card>
  );
}

function OnComputer({ name }: { name: Known }) {
  const { title, overHttp } = clients[name];
  const key = useAction(() => client.keys.create({ role: "owner", label: title }));
  const { step, text } = overHttp(url, key.data?.key ?? "YOUR_KEY");
  const login = isLoopback(location.hostname) ? "" : `coppice login ${location.origin}\n`;
  return (
    <>
      <h3>With the command line</h3>
      <p className="muted">This way, {title} can also push your working tree and pull the winner back.</p>
      <Snippet text={`${login}coppice connect ${name}`} />
      <h3>Or over HTTP, with nothing to install</h3>
      <div className="row wrap">
        <p className="muted grow">
          <Prose text={step} />
        </p>
        {key.data ? (
          <span className="muted">The key is shown only this once.</span>
        ) : (
          <Button icon={KeyRound} busy={key.isPending} onClick={() => key.mutate()}>
            Fill in a new key
          </Button>
        )}
      </div>
      <Snippet text={text} what={`the snippet for ${title}`} />
    </>
  );
}

function Connector() {
  return (
    <>
      <p className="muted">Add a custom connector with this URL. It sends you here, to sign in and consent.</p>
      <Snippet text={url} what="the connector's URL" />
      {location.protocol !== "https:" && (
        <p className="muted">
          These clients call from the internet, so the server needs an https address first: set{" "}
          <code>COPPICE_PUBLIC_URL</code>.
        </p>
      )}
    </>
  );
}
