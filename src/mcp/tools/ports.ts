import { z } from "zod";
import { describeAccess, linkAccesses } from "../../contract/link-terms.js";
import type { PortShare } from "../../contract/links.js";
import type { Workspace } from "../../sdk/workspace.js";
import { toEach } from "../each.js";
import { fitLines } from "../text.js";
import { readOnly, tool } from "../tool.js";
import { environments } from "./arguments.js";

const port = z.int().meta({ minimum: 1, maximum: 65535, description: "The port inside the environment." });

/** How long the check waits for a service that is starting. */
const serviceMs = 10_000;

const aboutLinks =
  "It is an address, not a copy: it shows whatever listens on the port at that moment. " +
  "It survives a pause, and a visit wakes the environment. A service then starts again, and the visit waits for it; a plain process stays dead.";

export const exposePort = tool({
  name: "expose_port",
  title: "Get a link to a port",
  description:
    "Gives a link to a port of an environment, for HTTP and WebSockets; the same link for as long as it is open. " +
    "Start the app with set_service first. Listening on localhost is enough. " +
    "By default, anyone who has the link and is signed in to this server can open it. On a port that has a link, " +
    `only the options given are changed. ${aboutLinks}`,
  input: z.strictObject({
    environment: environments,
    port,
    check: z.boolean().optional().describe("Dial the port, and say if nothing answers. Default: true."),
    access: z
      .enum(linkAccesses)
      .optional()
      .describe(
        "Who can open it. private: this account. signed_in: any account of this server. " +
          "public: anyone, with no sign-in; choose it only when the user asks for that.",
      ),
    expires_in_ms: z.int().optional().describe("The link ends for good after this long. 0 takes an expiry away."),
  }),
  // It can show an app to anyone, which revoking does not undo, and it replaces the terms of a link that is open.
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: true },
  action: "link.manage",
  async run({ environment, port, check = true, access, expires_in_ms }, context) {
    const answer = await toEach(context, environment, async (workspace) => {
      const link = await workspace.expose(port, { access, expiresInMs: expires_in_ms === 0 ? null : expires_in_ms });
      const checked = check ? await dial(workspace, port) : `Port ${port} was not checked.`;
      return [link.url, checked, describeAccess(link)].join("\n");
    });
    return typeof answer === "string"
      ? `${answer} ${aboutLinks}`
      : { ...answer, text: `${answer.text}\n${aboutLinks}` };
  },
});

async function dial(workspace: Workspace, port: number): Promise<string> {
  try {
    const { running, listening, service, start_command } = await workspace.checkPort(port, serviceMs);
    if (start_command && !service) {
      if (running && !listening)
        return `Nothing answers on port ${port}. get_environment shows the postStartCommand's job.`;
      return `Port ${port} is ${listening ? "listening" : "not running"}. A visit wakes the environment, and waits for its postStartCommand.`;
    }
    if (service && listening)
      return `Port ${port} is listening. It is the service ${service}'s, so the link works after a pause too.`;
    if (listening)
      return `Port ${port} is listening, but no service has declared it. If a plain process listens, it dies at a pause.`;
    if (service && !running)
      return `The environment is paused. A visit wakes it, and waits for the service ${service}.`;
    if (service)
      return `Nothing answers on port ${port}, though the service ${service} should. Read its log with get_job.`;
    return running
      ? `Nothing answers on port ${port}. Start the app with set_service; if you just started it, it may still be starting.`
      : `Nothing answers on port ${port}, because the environment is not running. Start the app with set_service.`;
  } catch (error) {
    return `The link is open, but port ${port} could not be checked: ${(error as Error).message}`;
  }
}

function lineOf({ port, url, access, expires_at_ms }: PortShare): string {
  const terms = [access !== "signed_in" && access, expires_at_ms && `expires ${new Date(expires_at_ms).toISOString()}`];
  return [`${port}: ${url}`, ...terms.filter(Boolean)].join(" | ");
}

export const listPorts = tool({
  name: "list_ports",
  title: "List an environment's links",
  description:
    "Lists the ports of an environment that have an open link, oldest first, whether or not anything listens. " +
    "A link that is not marked private or public opens for anyone signed in to this server.",
  input: z.strictObject({ environment: environments }),
  annotations: readOnly,
  action: "link.manage",
  run: ({ environment }, context) =>
    toEach(context, environment, async (workspace, bytes) => {
      const shares = await workspace.ports();
      if (!shares.length) return `${workspace.name} has no open links. Make one with expose_port.`;
      const { lines, leftOut } = fitLines(shares, lineOf, bytes);
      if (leftOut.length) lines.push(`Left out: ${leftOut.length} more. expose_port gives any open port's link again.`);
      return lines.join("\n");
    }),
});

export const revokePort = tool({
  name: "revoke_port",
  title: "Revoke a port's link",
  description:
    "Ends a port's link for good. The app keeps running, and exposing the port again makes a different link.",
  input: z.strictObject({ environment: environments, port }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
  action: "link.manage",
  run: ({ environment, port }, context) =>
    toEach(context, environment, async (workspace) => {
      await workspace.revoke(port);
      return `The link to port ${port} of ${workspace.name} is revoked for good. expose_port would make a new one.`;
    }),
});
