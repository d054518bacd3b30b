import { Agent } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import {
  ApiException,
  CoreV1Api,
  createConfiguration,
  KubeConfig,
  type RequestContext,
  ServerConfiguration,
  type V1Pod,
  type V1PodTemplate,
  Watch,
} from "@kubernetes/client-node";
import type { Log } from "../../core/log.js";
import type { Cluster, Reservation, Wish } from "./cluster.js";
import { labels, podFor, reservationOf } from "./pods.js";

const patienceMs = 10_000;
const watchSeconds = 60;
const retryMs = 1000;

/** The cluster that this pod runs in, through its service account. */
export class Kubernetes implements Cluster {
  private readonly config = new KubeConfig();
  private readonly api: CoreV1Api;
  private readonly agentPods = new Map<string, V1Pod>();
  private readonly reserved = new Map<string, Reservation>();
  private readonly watchers: ((reservation?: Reservation) => void)[] = [];
  private readonly closing = new AbortController();
  private template: V1PodTemplate | undefined;
  private isInStep = false;

  constructor(
    private readonly fleet: string,
    private readonly namespace: string,
    private readonly log: Log,
  ) {
    this.config.loadFromCluster();
    // The client would shake hands anew for each request, and wait for ever.
    let agent: Agent | undefined;
    const pre = async (request: RequestContext) => {
      agent ??= new Agent({ ...(request.getAgent() as Agent).options, keepAlive: true });
      request.setAgent(agent);
      request.setSignal(AbortSignal.timeout(patienceMs));
      return request;
    };
    this.api = new CoreV1Api(
      createConfiguration({
        baseServer: new ServerConfiguration(this.config.getCurrentCluster()?.server ?? "", {}),
        authMethods: { default: this.config },
        promiseMiddleware: [{ pre, post: async (response) => response }],
      }),
    );
    void this.follow();
  }

  agents(): Map<string, string> {
    const agents = new Map<string, string>();
    const age = (pod: V1Pod) => new Date(pod.metadata?.creationTimestamp ?? 0).getTime();
    // The newest on each node wins.
    for (const { spec, status } of [...this.agentPods.values()].sort((one, other) => age(one) - age(other)))
      if (spec?.nodeName && status?.podIP && status.phase === "Running") agents.set(spec.nodeName, status.podIP);
    return agents;
  }

  reservations(): Map<string, Reservation> | undefined {
    return this.isInStep ? this.reserved : undefined;
  }

  watch(changed: (reservation?: Reservation) => void): void {
    this.watchers.push(changed);
  }

  async create(wish: Wish): Promise<void> {
    const body = podFor(this.template ?? (await this.readTemplate()), this.fleet, wish);
    await this.api.createNamespacedPod({ namespace: this.namespace, body }).catch(explain);
  }

  async remove(name: string): Promise<void> {
    await this.api
      .deleteNamespacedPod({ namespace: this.namespace, name, gracePeriodSeconds: 0 })
      .catch((error) => error.code === 404 || explain(error));
  }

  async cordoned(): Promise<string[]> {
    const { items } = await this.api.listNode({ fieldSelector: "spec.unschedulable=true" }).catch(explain);
    return items.flatMap(({ metadata }) => metadata?.name ?? []);
  }

  close(): void {
    this.closing.abort();
  }

  private async readTemplate(): Promise<V1PodTemplate> {
    const which = { namespace: this.namespace, name: `${this.fleet}-reservation` };
    this.template = await this.api.readNamespacedPodTemplate(which).catch(explain);
    return this.template;
  }

  private async follow(): Promise<void> {
    const { namespace } = this;
    const labelSelector = `${labels.fleet}=${this.fleet},${labels.role} in (agent,reservation)`;
    for (let hasComplained = false; !this.closing.signal.aborted; ) {
      try {
        const { items, metadata } = await this.api.listNamespacedPod({ namespace, labelSelector }).catch(explain);
        for (const pods of [this.agentPods, this.reserved]) pods.clear();
        for (const pod of items) this.note("ADDED", pod);
        [this.isInStep, hasComplained] = [true, false];
        for (const changed of this.watchers) changed();
        for (const reservation of this.reserved.values()) for (const changed of this.watchers) changed(reservation);
        for (let version = metadata?.resourceVersion; version && !this.closing.signal.aborted; ) {
          // An upgrade of the chart may have changed it.
          await this.readTemplate();
          version = await this.watchFrom(version, labelSelector);
        }
      } catch (err) {
        this.isInStep = false;
        if (!hasComplained && !this.closing.signal.aborted) this.log.error({ err }, "cannot watch the fleet's pods");
        hasComplained = true;
        await sleep(retryMs, undefined, { ref: false });
      }
    }
  }

  /** Resolves to the version to go on from, or to nothing if that is too old. */
  private watchFrom(resourceVersion: string, labelSelector: string): Promise<string | undefined> {
    let version: string | undefined = resourceVersion;
    const query = { resourceVersion, labelSelector, allowWatchBookmarks: true, timeoutSeconds: watchSeconds };
    const hear = (kind: string, pod: V1Pod) => {
      version = kind === "ERROR" ? undefined : pod.metadata?.resourceVersion;
      if (kind === "ERROR" || kind === "BOOKMARK") return;
      this.note(kind, pod);
      for (const changed of this.watchers) changed(this.reserved.get(pod.metadata?.name ?? ""));
    };
    let timer: NodeJS.Timeout;
    let watching: Promise<AbortController>;
    return new Promise<string | undefined>((resolve, reject) => {
      const done = (error?: Error) => (error ? reject(error) : resolve(version));
      timer = setTimeout(done, 1000 * watchSeconds + patienceMs, new Error("the watch has fallen silent")).unref();
      watching = new Watch(this.config).watch(`/api/v1/namespaces/${this.namespace}/pods`, query, hear, done);
      watching.catch(reject);
    }).finally(() => {
      clearTimeout(timer);
      watching.then((watch) => watch.abort()).catch(() => {});
    });
  }

  private note(kind: string, pod: V1Pod): void {
    const name = pod.metadata?.name ?? "";
    if (kind === "DELETED") for (const pods of [this.agentPods, this.reserved]) pods.delete(name);
    else if (pod.metadata?.labels?.[labels.role] === "agent") this.agentPods.set(name, pod);
    else this.reserved.set(name, reservationOf(pod));
  }
}

/** The client's own message is a dump of the whole response. */
function explain(error: unknown): never {
  if (!(error instanceof ApiException)) throw error;
  const message = /"message":"((?:[^"\\]|\\.)*)"/.exec(String(error.body))?.[1];
  throw new Error(message ? JSON.parse(`"${message}"`) : `Kubernetes answered ${error.code}`);
}
