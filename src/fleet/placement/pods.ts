import type { V1Pod, V1PodSpec, V1PodTemplate } from "@kubernetes/client-node";
import type { Reservation, Wish } from "./cluster.js";

export const labels = {
  fleet: "app.kubernetes.io/instance",
  role: "app.kubernetes.io/component",
  lease: "coppice/lease",
};

/** The most weight that Kubernetes lets a preference have. */
const fullWeight = 100;

export function reservationOf({ metadata, spec, status }: V1Pod): Reservation {
  const scheduling = status?.conditions?.find(({ type }) => type === "PodScheduled");
  return {
    name: metadata?.name ?? "",
    lease: metadata?.labels?.[labels.lease] ?? "",
    node: spec?.nodeName || undefined,
    whyUnplaced: scheduling?.reason === "Unschedulable" ? scheduling.message : undefined,
    isEnding: Boolean(metadata?.deletionTimestamp) || status?.phase === "Failed" || status?.phase === "Succeeded",
  };
}

/** The chart's pod, for one lease. An account's limits take the place of the chart's requests. */
export function podFor({ metadata: owner, template }: V1PodTemplate, fleet: string, wish: Wish): V1Pod {
  const spec = structuredClone(template?.spec) as V1PodSpec;
  const { memory_bytes, cpus } = wish.resources;
  const [container] = spec.containers;
  if (container) {
    const requests = {
      ...container.resources?.requests,
      ...(memory_bytes !== null && { memory: String(memory_bytes) }),
      ...(cpus !== null && { cpu: `${Math.ceil(cpus * 1000)}m` }),
    };
    container.resources = { requests };
  }
  // A field selector takes one value, so each node is a term.
  const is = (name: string) => ({ matchFields: [{ key: "metadata.name", operator: "In", values: [name] }] });
  const nodeAffinity = {
    requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: wish.nodes.map(({ name }) => is(name)) },
    preferredDuringSchedulingIgnoredDuringExecution: wish.nodes
      .map(({ name, share }) => ({ weight: Math.round(share * fullWeight), preference: is(name) }))
      .filter(({ weight }) => weight > 0),
  };
  return {
    metadata: {
      ...template?.metadata,
      name: wish.name,
      labels: {
        ...template?.metadata?.labels,
        [labels.fleet]: fleet,
        [labels.role]: "reservation",
        [labels.lease]: wish.lease,
      },
      // So that it goes with the chart, and `kubectl drain` evicts it without --force.
      ownerReferences: [
        { apiVersion: "v1", kind: "PodTemplate", name: owner?.name ?? "", uid: owner?.uid ?? "", controller: true },
      ],
    },
    spec: { ...spec, affinity: { ...spec.affinity, nodeAffinity } },
  };
}
