import { z } from "zod";
import { HostPattern } from "./hosts.js";
import { networkModes } from "./network-terms.js";

export const NetworkPolicy = z
  .object({
    mode: z.enum(networkModes),
    hosts: z.array(HostPattern).max(1000).default([]).describe("For an allowlist. One with no port covers every port."),
    registries: z
      .boolean()
      .default(false)
      .describe("For an allowlist: also the public package registries, and the server's own."),
  })
  .refine(({ mode, hosts, registries }) => mode === "allowlist" || (hosts.length === 0 && !registries), {
    path: ["mode"],
    error: "must be allowlist, for hosts or registries to mean anything",
  })
  .meta({ id: "NetworkPolicy" });
export type NetworkPolicy = z.infer<typeof NetworkPolicy>;
export type NetworkPolicyInput = z.input<typeof NetworkPolicy>;

export const NetworkStatus = z.object({
  policy: NetworkPolicy,
  ceiling: NetworkPolicy.describe("A host must pass both."),
});
export type NetworkStatus = z.infer<typeof NetworkStatus>;

export const TrafficEntry = z
  .object({
    host: z.string(),
    port: z.int().describe("0 for the look-up of a name."),
    verdict: z.enum(["allowed", "denied"]),
    connections: z.int(),
    sent_bytes: z.int(),
    received_bytes: z.int(),
    secrets: z.array(z.string()),
    reason: z.string().nullable(),
    last_at_ms: z.int(),
  })
  .meta({ id: "TrafficEntry" });
export type TrafficEntry = z.infer<typeof TrafficEntry>;
