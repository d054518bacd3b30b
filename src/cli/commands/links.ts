import { Option } from "commander";
import { describeAccess, type LinkAccess } from "../../contract/link-terms.js";
import { ago, duration } from "../../contract/wording.js";
import type { PortCheck } from "../../sdk/index.js";
import { guestPort, lifetimeMs } from "../arguments.js";
import { openBrowser } from "../browser.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { listing, several, toEach } from "../each.js";

export function linkCommands(context: Context): Subcommand[] {
  return [expose(context), ports(context), revoke(context), open(context)];
}

/** A flag that chooses who can open the link, and rules the others out. */
function accessFlag(access: LinkAccess, who: string): Option {
  const flag = new Option(`--${access.replace("_", "-")}`, who).implies({ access });
  return flag.conflicts(["private", "signedIn", "public"].filter((other) => other !== flag.attributeName()));
}

type ExposeFlags = { access?: LinkAccess; expires?: number | "never" };

function expose(context: Context) {
  return new Subcommand("expose", {
    summary: "Get a link to a port in a workspace",
    details:
      "It carries HTTP and WebSockets, and stays the same until it is revoked or expires. " +
      "For a port that has a link, only what the options name is changed.",
    examples: ["coppice expose 'app-*' 5173", "coppice expose app 5173 --public --expires 2h"],
  })
    .argument("<name>", several)
    .argument("<port>", "the port that its app listens on")
    .addOption(accessFlag("private", "only this account can open it"))
    .addOption(accessFlag("signed_in", "anyone signed in to this server can open it (default for a new link)"))
    .addOption(accessFlag("public", "anyone can open it, without signing in"))
    .option("--expires <time>", "such as 12h or 7d, or never (default for a new link)", (text) =>
      text === "never" ? text : lifetimeMs(text),
    )
    .action((name: string, portText: string, options: ExposeFlags, command: Subcommand) => {
      const port = guestPort(portText);
      const expiresInMs = options.expires === "never" ? null : options.expires;
      return toEach(context, command, name, {
        doing: `Exposing port ${port}`,
        isNameless: true,
        async run(workspace) {
          const link = await workspace.expose(port, { access: options.access, expiresInMs });
          const access = describeAccess(link);
          const check = await workspace.checkPort(port);
          const isSilent = !check.listening && !check.service && !check.start_command;
          const atPause = check.service
            ? `After a pause, a visit starts the service ${check.service} again.`
            : check.start_command
              ? "After a pause, a visit runs the postStartCommand again."
              : "A pause ends the app, unless it is a service.";
          const notes = [
            ...(isSilent ? [silence(workspace.name, check)] : []),
            access,
            `It is an address, not a copy. ${atPause}`,
          ];
          return { json: { port_share: link, check, access }, text: link.url, notes };
        },
      });
    });
}

function silence(name: string, { port, running }: PortCheck): string {
  const why = running ? "yet" : `because ${name} is not running`;
  return `Nothing listens on port ${port} ${why}. Start the app: coppice service add ${name} web --port ${port} -- COMMAND`;
}

function ports(context: Context) {
  return new Subcommand("ports", { summary: "List a workspace's links", examples: ["coppice ports app"] })
    .argument("<name>", several)
    .action((name: string, _, command: Subcommand) =>
      toEach(context, command, name, {
        doing: "Listing links",
        isNameless: true,
        async run(workspace) {
          const links = await workspace.ports();
          const rows = links.map(({ port, url, access, created_at_ms, expires_at_ms }) => [
            String(port),
            url,
            access.replace("_", "-"),
            ago(created_at_ms),
            expires_at_ms ? `in ${duration(Math.max(0, expires_at_ms - Date.now()))}` : "never",
          ]);
          const ifEmpty = `No links. Make one: coppice expose ${workspace.name} PORT`;
          return listing({ port_shares: links }, ["PORT", "LINK", "ACCESS", "CREATED", "EXPIRES"], rows, ifEmpty);
        },
      }),
    );
}

function revoke(context: Context) {
  return new Subcommand("revoke", {
    summary: "End a port's link for good",
    details: "Exposing the port again makes a new link.",
    examples: ["coppice revoke app 5173"],
  })
    .argument("<name>", several)
    .argument("<port>", "the port whose link ends")
    .action((name: string, portText: string, _, command: Subcommand) => {
      const port = guestPort(portText);
      return toEach(context, command, name, {
        doing: `Revoking port ${port}`,
        isNameless: true,
        async run(workspace) {
          const link = await workspace.revoke(port);
          return { json: { port_share: link }, text: `Revoked ${link.url}` };
        },
      });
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
