import { z } from "zod";
import { refusal } from "../../contract/errors.js";
import { startService } from "../../sdk/service-start.js";
import { denialsSince } from "../denials.js";
import { toEach } from "../each.js";
import { describeService } from "../outcome.js";
import { clip } from "../text.js";
import { tool } from "../tool.js";
import { argv, environments, setting } from "./arguments.js";

const name = z.string().describe("The service's name, such as web.");

const setService = tool({
  name: "set_service",
  title: "Keep a command running",
  description:
    "Adds a service and starts it; one of the same name is replaced, or with no `argv` restarted. Unlike a plain " +
    "process, which dies at a pause, a service starts again whenever the environment wakes, is restarted if it ends, " +
    "and is inherited by later forks. A visit to its port's link wakes the environment and waits for the app. " +
    "The command must stay in the foreground: no `&`. It does not keep an idle environment from pausing. " +
    "get_job with `service` reads its log.",
  input: z.strictObject({
    environment: environments,
    name,
    argv: argv.optional(),
    port: z.int().optional().meta({
      minimum: 1,
      maximum: 65535,
      description: "The port that it listens on, which no other service may have. The call waits for that.",
    }),
    ...setting,
  }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
  action: "workspace.exec",
  async run({ environment, name, argv, ...settings }, context) {
    if (!argv && Object.keys(settings).length > 0) {
      const remedy = "Give `argv` too, or only the name to restart the service as it is.";
      throw refusal("invalid_request", { detail: "Without `argv`, nothing else of a service can be set.", remedy });
    }
    const wanted = argv ? { name, argv, ...settings } : name;
    return toEach(context, environment, async (workspace) => {
      const { service, failed, port, log, began_ms } = await startService(workspace, wanted, context.progress);
      return {
        text: [
          describeService(service),
          ...(port ? [failed ? port : `${port} expose_port gives its link.`] : []),
          failed
            ? "It is saved, but ends soon after each start. Mend it, or call remove_service."
            : "It comes back after a pause, and later forks inherit it.",
          ...(await denialsSince(workspace, began_ms)),
          ...(log.length ? ["--- the end of its log ---", ...log.map((text) => clip(text, 400))] : []),
        ].join("\n"),
        isError: failed,
      };
    });
  },
});

const removeService = tool({
  name: "remove_service",
  title: "Remove a service",
  description: "Ends a service, with SIGTERM and 5 s later SIGKILL, and starts it no more. Forks keep their own.",
  input: z.strictObject({ environment: environments, name }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
  action: "workspace.exec",
  run: ({ environment, name }, context) =>
    toEach(context, environment, async ({ services }) => {
      await services.remove(name);
      return `The service ${name} is stopped and removed.`;
    }),
});

export const serviceTools = [setService, removeService];
