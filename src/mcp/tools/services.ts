import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { denialsSince } from "../denials.js";
import { describeService } from "../outcome.js";
import { clip } from "../text.js";
import { environment, tool } from "../tool.js";
import { argv, setting } from "./arguments.js";

const name = z.string().describe("The service's name, such as web.");
const listenMs = 20_000;
/** With no port to wait for: long enough for a command that cannot start to fail. */
const settleMs = 500;

const setService = tool({
  name: "set_service",
  title: "Keep a command running",
  description:
    "Adds a service and starts it; one of the same name is replaced, which is also how to restart it. Unlike a plain " +
    "process, which dies at a pause, a service starts again whenever the environment wakes, is restarted if it ends, " +
    "and is inherited by later forks. A visit to its port's link wakes the environment and waits for the app. " +
    "The command must stay in the foreground: no `&`. It does not keep an idle environment from pausing. " +
    "get_job with `service` reads its log.",
  input: z.strictObject({
    environment,
    name,
    argv,
    port: z
      .int()
      .optional()
      .meta({ minimum: 1, maximum: 65535, description: "The port that it listens on. The call waits for that." }),
    ...setting,
  }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
  action: "workspace.exec",
  async run({ environment, ...wanted }, { client, progress }) {
    const workspace = client.workspace(environment);
    const { port, exec_id } = await workspace.services.set(wanted);
    const began = exec_id ? (await workspace.job(exec_id).status()).started_at_ms : Date.now();
    if (port) progress(`Waiting for port ${port}`);
    const listening = port ? (await workspace.checkPort(port, listenMs)).listening : await sleep(settleMs, undefined);
    const service = await workspace.services.get(wanted.name);
    const log = service.exec_id ? (await workspace.job(service.exec_id).log({ from_line: -15 })).lines : [];
    return {
      text: [
        describeService(service),
        ...(port
          ? [
              listening
                ? `Port ${port} is listening. expose_port gives its link.`
                : `Nothing listens on port ${port} yet.`,
            ]
          : []),
        service.failures > 0
          ? "It is saved, but ends soon after each start. Mend it, or call remove_service."
          : "It comes back after a pause, and later forks inherit it.",
        ...(await denialsSince(workspace, began)),
        ...(log.length ? ["--- the end of its log ---", ...log.map(({ text }) => clip(text, 400))] : []),
      ].join("\n"),
      isError: service.failures > 0,
    };
  },
});

const removeService = tool({
  name: "remove_service",
  title: "Remove a service",
  description: "Ends a service, with SIGTERM and 5 s later SIGKILL, and starts it no more. Forks keep their own.",
  input: z.strictObject({ environment, name }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
  action: "workspace.exec",
  async run({ environment, name }, { client }) {
    await client.workspace(environment).services.remove(name);
    return `The service ${name} is stopped and removed.`;
  },
});

export const serviceTools = [setService, removeService];
