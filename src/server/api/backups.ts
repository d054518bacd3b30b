import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { Backup } from "../../contract/backups.js";
import { taskEvents } from "../../contract/images.js";
import { route } from "./route.js";
import { taskStream } from "./task-stream.js";

export const backupRoutes = [
  route({
    method: "post",
    path: "/server/backups",
    summary: "Copy the whole home to the blob storage. It goes on if the client leaves",
    action: "server.configure",
    input: Authority,
    answer: taskEvents(Backup),
    stream: true,
    handle: async ({ core, ...services }) => taskStream(services, async (task) => core.backups.make(task.progress)),
  }),
  route({
    method: "get",
    path: "/server/backups",
    summary: "The backups in the blob storage, oldest first",
    action: "server.configure",
    input: Authority,
    answer: z.object({ backups: z.array(Backup) }),
    handle: async ({ core }) => ({ backups: await core.backups.list() }),
  }),
];
