import { headers } from "../../contract/headers.js";
import type { PortCheck } from "../../sdk/index.js";
import { guestPort } from "../arguments.js";
import { openBrowser } from "../browser.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { ago, duration, table } from "../text.js";

export function linkCommands(context: Context): Subcommand[] {
  return [expose(context), ports(context), revoke(context), open(context)];
}

const access =
  "Only someone signed in to this account can open it: a browser after `coppice open`, " +
  `or a script that sends a credential in the ${headers.token} header.`;

function expose({ client, output }: Context) {
  return new Subcommand("expose", {
    summary: "Get a link to a port in a workspace",
    details: `It carries HTTP and WebSockets, and stays the same until it is revoked. ${access}`,
    examples: ["coppice expose app 5173"],
  })
    .argument("<name>", "the workspace")
    .argument("<port>", "the port that its app listens on")
    .action(async (name: string, portText: string) => {
      const port = guestPort(portText);
      const workspace = client.workspace(name);
      const link = await workspace.expose(port);
      const check = await workspace.checkPort(port);
      output.result({ port_share: link, check, access }, link.url);
      if (!check.listening && !check.service) output.note(silence(name, check));
      output.note(access);
      const atPause = check.service
        ? `After a pause, a visit starts the service ${check.service} again.`
        : "A pause ends the app, unless it is a service.";
      output.note(`It is an address, not a copy. ${atPause}`);
    });
}

function silence(name: string, { port, running }: PortCheck): string {
  const why = running ? "yet" : `because ${name} is not running`;
  return `Nothing listens on port ${port} ${why}. Start the app: coppice service add ${name} web --port ${port} -- COMMAND`;
}

function ports({ client, output }: Context) {
  return new Subcommand("ports", { summary: "List a workspace's links", examples: ["coppice ports app"] })
    .argument("<name>", "the workspace")
    .action(async (name: string) => {
      const links = await client.workspace(name).ports();
      const rows = links.map(({ port, url, created_at_ms }) => [String(port), url, ago(created_at_ms)]);
      output.result({ port_shares: links }, rows.length ? table([["PORT", "LINK", "CREATED"], ...rows]) : "");
      if (!rows.length) output.note(`No links. Make one: coppice expose ${name} PORT`);
    });
}

function revoke({ client, output }: Context) {
  return new Subcommand("revoke", {
    summary: "End a port's link for good",
    details: "Exposing the port again makes a new link.",
    examples: ["coppice revoke app 5173"],
  })
    .argument("<name>", "the workspace")
    .argument("<port>", "the port whose link ends")
    .action(async (name: string, portText: string) => {
      const link = await client.workspace(name).revoke(guestPort(portText));
      output.result({ port_share: link }, `Revoked ${link.url}`);
    });
}

function open({ client, env, output }: Context) {
  return new Subcommand("open", {
    summary: "Sign a browser in, so that links open in it",
    details: "Prints a URL that works once, and opens it if this machine has a browser. With --json it opens none.",
    examples: ["coppice open", "BROWSER=firefox coppice open"],
  }).action(async () => {
    const { url, expires_at_ms } = await client.signInUrl();
    output.result({ url }, url);
    if (output.json) return;
    const limit = `It signs in one browser, within ${duration(expires_at_ms - Date.now())}.`;
    output.note(`${(await openBrowser(url, env)) ? "Opening it in your browser." : "Open it in a browser."} ${limit}`);
  });
}
