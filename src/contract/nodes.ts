import { z } from "zod";

export const NodeStatus = z
  .object({
    name: z.string(),
    state: z
      .enum(["ready", "cordoned", "full", "unreachable", "lost"])
      .describe(
        "Only a `ready` node is given workspaces. `full`: its disk is. `unreachable`: its agent does not answer, and its workspaces wait for it. `lost`: its lease has lapsed, and they wake elsewhere.",
      ),
    version: z.string().nullable().describe("Of its agent. Null until that has answered."),
    seen_at_ms: z.int().nullable().describe("When it last answered."),
    workspaces: z.int().describe("How many run there."),
    disk: z.object({ free_bytes: z.int(), total_bytes: z.int() }).nullable(),
    cache: z
      .object({
        layers: z.int(),
        bytes: z.int(),
        unsent: z.int().describe("Layers that it has and the storage does not have yet."),
        fetched_bytes: z.int().describe("What its agent has downloaded since it started."),
      })
      .nullable()
      .describe("Null on a single machine."),
    limitations: z.array(z.string()).describe("What guests cannot do there."),
  })
  .meta({ id: "NodeStatus" });
export type NodeStatus = z.infer<typeof NodeStatus>;

export const NodeList = z.object({ nodes: z.array(NodeStatus) }).meta({ id: "NodeList" });
export type NodeList = z.infer<typeof NodeList>;
