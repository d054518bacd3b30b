import { Refusal, refusal } from "../../contract/errors.js";
import { imageLimits } from "../../contract/image-refusals.js";
import { parseReference, type Reference } from "../../contract/image-terms.js";
import type { Image, PullRequest } from "../../contract/images.js";
import { size } from "../../contract/wording.js";
import { crashPoint } from "../../sandbox/crash-points.js";
import { isLoopbackHost } from "../../sandbox/egress/addresses.js";
import { parseAuthority } from "../../sandbox/egress/destination.js";
import type { Machine } from "../../sandbox/machine.js";
import type { GuestPolicy } from "../../sandbox/policy.js";
import type { Principal } from "../accounts/principal.js";
import type { Errands, Throwaway } from "../jobs/errands.js";
import { Locks } from "../locks.js";
import type { Access } from "../network/access.js";
import { ceilingList, ceilingOf } from "../network/policies.js";
import type { Admission } from "../plans/admission.js";
import type { EmergencyStop } from "../plans/emergency-stop.js";
import type { Store } from "../store/store.js";
import type { Task } from "../task.js";
import type { Layers } from "../workspaces/layers.js";
import { explain } from "./explain.js";
import { type Images, imagesOf } from "./images.js";
import { fromArchive, fromRegistry, receiveArchive, resolve, type Source, unpack } from "./steps.js";
import { Workshop } from "./workshop.js";

interface Parts {
  store: Store;
  machine: Machine;
  errands: Errands;
  layers: Layers;
  access: Access;
  admission: Admission;
  stop: EmergencyStop;
  images: Images;
}

interface Opened {
  principal: Principal;
  workshop: Workshop;
  place: Throwaway;
  close(): Promise<void>;
}

/** Brings images in, from registries and from archives. Until an image has its row, all of it is a guest's draft. */
export class Intake {
  private readonly pulls = new Locks();
  private readonly keeping = new Locks();
  /** By account. */
  private readonly underWay = new Map<string, number>();

  constructor(private readonly parts: Parts) {}

  pull(principal: Principal, { image, credentials, insecure }: PullRequest, task: Task): Promise<Image> {
    const reference = parseReference(image);
    // The second of two pulls then finds the work done.
    return this.pulls.run(`${principal.accountId} ${reference.name}`, async () => {
      task.progress({ message: `Asking ${reference.registry} for ${reference.name}` });
      const policy = await this.policyFor(principal, reference);
      const isLocal = isLoopbackHost(parseAuthority(reference.registry, 443)?.host ?? "");
      const opened = await this.open(principal, policy, task.signal);
      try {
        const source = await fromRegistry(opened.workshop, reference, credentials ?? {}, !insecure && !isLocal);
        return await this.take(opened, source, reference.name, task);
      } catch (error) {
        // A guest's own loopback never reaches the proxy, which would have said this.
        if (!isLocal || policy.inner || !(error instanceof Refusal && error.code === "registry_unreachable"))
          throw error;
        const remedy = `Only an administrator pulls from the server's own machine, unless ${reference.registry} is in COPPICE_EGRESS_ALLOW.`;
        throw new Refusal(error.status, { ...error.body, remedy });
      } finally {
        await opened.close();
      }
    });
  }

  /** Resolves once the archive has come, to the rest of the work, which the caller must run. */
  async import(principal: Principal, given: string, file: AsyncIterable<Buffer>, signal: AbortSignal) {
    const { name, digest } = parseReference(given);
    if (digest) throw refusal("invalid_image", { detail: "The name of an imported image takes no digest." });
    const opened = await this.open(principal, { allowlists: [{ hosts: [], remedy: "" }], secrets: [] }, signal);
    await receiveArchive(opened.workshop, file).catch((error) => opened.close().then(() => Promise.reject(error)));
    return async (task: Task): Promise<Image> => {
      try {
        task.progress({ message: "Reading the archive" });
        return await this.take(opened, await fromArchive(opened.workshop), name, task);
      } finally {
        await opened.close();
      }
    };
  }

  private async take({ principal, workshop, place }: Opened, source: Source, name: string, task: Task): Promise<Image> {
    const { store, machine, layers, images } = this.parts;
    const { accountId } = principal;
    const resolved = await resolve(workshop, source, name);
    const { digest } = resolved;
    const from = source.location.startsWith("docker://") ? ("registry" as const) : ("archive" as const);
    const naming = { account_id: accountId, name, digest, source: from };
    // Only the account's own: to have another's private image, one must show its bytes, and not only its manifest.
    const had = await imagesOf(store.db, accountId).where("digest", "=", digest).executeTakeFirst();
    if (had) {
      const unpin = layers.pin([had.layer]);
      if (machine.disks.missing([had.layer]).length === 0)
        return images.put(principal, { ...had, ...naming }).finally(unpin);
      unpin();
    }

    const { layer, config } = await unpack(workshop, resolved, name, machine.guests.idCount, task);
    await place.stop();
    const keep = async () => {
      await machine.disks.keepImage(place.guest, layer);
      crashPoint("image-kept");
      const [size_bytes = 0] = await machine.disks.sizes([layer]);
      return images.put(principal, { ...naming, layer, size_bytes, config: JSON.stringify(config) });
    };
    return this.keeping.run(layer, keep).finally(layers.pin([layer]));
  }

  /** An administrator may name a registry on an inner network, as with Docker. Others get what workspaces get. */
  private async policyFor({ actions }: Principal, { registry }: Reference): Promise<GuestPolicy> {
    const { store, machine } = this.parts;
    if (!actions.includes("server.configure"))
      return { allowlists: ceilingList(await ceilingOf(store.db), machine.egress.registries), secrets: [] };
    return { allowlists: [], secrets: [], inner: [443, 80].flatMap((port) => parseAuthority(registry, port) ?? []) };
  }

  private async open(principal: Principal, policy: GuestPolicy, signal: AbortSignal): Promise<Opened> {
    const { store, machine, errands, access, admission } = this.parts;
    const { accountId } = principal;
    const standing = await admission.requireGoodStanding(store.db, accountId);
    const count = (change: number) => this.underWay.set(accountId, (this.underWay.get(accountId) ?? 0) + change);
    if ((this.underWay.get(accountId) ?? 0) >= imageLimits.pullsAtOnce)
      throw refusal("image_limit", { detail: `An account may bring in ${imageLimits.pullsAtOnce} images at once.` });
    count(1);
    let denial: string | undefined;
    let forget = () => {};
    const leave = () => {
      forget();
      count(-1);
    };
    const place = await errands
      .onHost(accountId, (guest) => {
        forget = access.lend(guest, policy, ({ reason }) => (denial ??= reason));
      })
      .catch((error) => {
        leave();
        throw error;
      });
    const workshop = new Workshop({
      place,
      signal: AbortSignal.any([signal, this.parts.stop.signal]),
      measure: async () => (await machine.disks.sizes([place.guest]))[0] ?? 0,
      whyFull: async (bytes) =>
        bytes > imageLimits.bytes
          ? refusal("image_too_large", { detail: `The image takes over ${size(imageLimits.bytes)} to unpack.` })
          : (admission.overQuota(standing, bytes) ?? admission.belowFloor()),
      explain: (said) => (denial ? refusal("registry_unreachable", { detail: denial }) : explain(said)),
    });
    return { principal, workshop, place, close: () => place.close().finally(leave) };
  }
}
