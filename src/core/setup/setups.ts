import { Refusal, refusal } from "../../contract/errors.js";
import { hostImage } from "../../contract/image-terms.js";
import type { Setup, SetupRequest } from "../../contract/setup.js";
import { describeUnsupported } from "../../contract/setup-wording.js";
import { crashPoint } from "../../sandbox/crash-points.js";
import type { Guests } from "../../sandbox/machine.js";
import type { Principal } from "../accounts/principal.js";
import { findImage } from "../images/images.js";
import { accountIn, footingOn, profileFor, profileOf, userOf } from "../images/profile.js";
import type { Errands, Place } from "../jobs/errands.js";
import { jobsOf } from "../jobs/rows.js";
import type { Links } from "../links/links.js";
import type { LinkRow } from "../links/rows.js";
import { Locks } from "../locks.js";
import { writePolicy } from "../network/policies.js";
import { atMost } from "../patience.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import type { Task } from "../task.js";
import { findTemplate, nameFor, startFrom } from "../templates/rows.js";
import { record } from "../workspaces/events.js";
import type { Leases } from "../workspaces/leases.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import { requireLive, setFooting, workspaceRow } from "../workspaces/rows.js";
import type { Remarks, Remote, SetupCache } from "./cache.js";
import { cloneNotes, findDevcontainer, handCodeTo, linkCodeAt } from "./code-folder.js";
import type { Hooks } from "./hooks.js";
import { imageNotes } from "./notes.js";
import { type Plan, planSetup } from "./plan.js";

interface Parts {
  store: Store;
  guests: Guests;
  lifecycle: Lifecycle;
  leases: Leases;
  errands: Errands;
  links: Links;
  hooks: Hooks;
  cache: SetupCache;
  /** How long a set-up waits for a postStartCommand, which may never end. */
  startWaitMs: number;
}

export type SetUp = Omit<Setup, "links"> & { links: LinkRow[] };
export type Beginning = Remarks & Partial<Pick<Setup, "template" | "cached">>;
type Choice = Partial<Record<"image" | "user" | "template", string | null | undefined>>;

/**
 * Takes a new workspace from bare to ready. Code arrives while it is on the host image, which is sure to have git, and
 * its layer is then put on the image that it is for.
 */
export class Setups {
  private readonly turns = new Locks();

  constructor(private readonly parts: Parts) {}

  /** In the transaction that creates the workspace. Undefined if it stays empty and on the host image. */
  async begin(db: Db, workspace: WorkspaceRow, { image, user, template }: Choice): Promise<Beginning | undefined> {
    const { id, account_id } = workspace;
    if (template) {
      const row = await findTemplate(db, account_id, template);
      await startFrom(db, workspace, row);
      if (row.network) await writePolicy(db, id, JSON.parse(row.network));
      const secrets = (JSON.parse(row.secrets) as string[]).slice(0, 50).join(", ");
      const notes = secrets ? [`The template was made with these secrets, and brings none of them: ${secrets}.`] : [];
      return { template: nameFor(account_id, row), unsupported: [], notes };
    }
    if (!image || image === hostImage) {
      if (user) throw refusal("invalid_request", { detail: "`user` needs an image other than host." });
      return undefined;
    }
    const row = await findImage(db, account_id, image);
    const profile = profileFor(row, user);
    await setFooting(db, id, footingOn(row, profile));
    return { unsupported: [], notes: imageNotes(row, profile, this.parts.guests.idCount) };
  }

  async fromCache(workspace: WorkspaceRow, request: SetupRequest, remote?: Remote): Promise<Beginning | undefined> {
    const remarks = await this.parts.cache.restore(workspace, request, remote);
    return remarks && { ...remarks, cached: true };
  }

  /** Opens the links of its forwardPorts, and says what the workspace has become. */
  async finish(principal: Principal, { id }: WorkspaceRow, beginning: Beginning): Promise<SetUp> {
    const { store, guests } = this.parts;
    const workspace = await workspaceRow(store.db, id);
    const profile = profileOf(workspace);
    const [links, notes] = [[] as LinkRow[], [...beginning.notes]];
    for (const port of profile.devcontainer?.ports ?? []) {
      try {
        if (principal.actions.includes("link.manage")) links.push(await this.parts.links.open(workspace, port, {}));
        else notes.push(`Port ${port} has no link, since this credential may not open one.`);
      } catch (error) {
        if (!(error instanceof Refusal && error.code === "invalid_port")) throw error;
        notes.push(`Port ${port} has no link. ${error.body.detail}`);
      }
    }
    const devcontainer = profile.devcontainer?.file ?? null;
    const facts = { image: workspace.image, user: userOf(profile, guests.idCount), home: profile.home, devcontainer };
    return { template: null, cached: false, ...beginning, ...facts, notes, links };
  }

  /** It goes on when its client has gone. */
  run(principal: Principal, { id }: WorkspaceRow, request: SetupRequest, task: Task): Promise<SetUp> {
    const { store, errands } = this.parts;
    return this.turns.run(id, async () => {
      const workspace = requireLive(await workspaceRow(store.db, id));
      const place = errands.inside(workspace, "set-up");
      const remarks = await this.carryOut(workspace, place, request, task).finally(place.close);
      await store.durable();
      return this.finish(principal, workspace, remarks);
    });
  }

  private async carryOut(workspace: WorkspaceRow, place: Place, request: SetupRequest, task: Task): Promise<Remarks> {
    const { store, guests, hooks, cache } = this.parts;
    const { db } = store;
    const wanted =
      typeof request.devcontainer === "string" ? request.devcontainer : profileOf(workspace).devcontainer?.file;
    const found = request.devcontainer === false ? undefined : await findDevcontainer(place, wanted);
    const isFresh = await holdsOnlyCode(db, workspace);
    const plan = await planSetup(db, { workspace, isFresh, request, found, idCount: guests.idCount });
    const { profile, create, mountPoint, unsupported, notes } = plan;
    const { devcontainer } = profile;
    if (await wasCloned(db, workspace)) notes.push(...(await cloneNotes(place)));
    if (devcontainer || plan.image) await this.refoot(workspace, place, plan);
    if (!devcontainer || !mountPoint || !found) return { unsupported, notes };

    if (!(await linkCodeAt(place, mountPoint))) {
      notes.push(`${mountPoint} could not be made a link to the code, which is in ${profile.home}/work.`);
      devcontainer.cwd = "~/work";
    }
    const fail = (detail: string) =>
      refusal("setup_failed", {
        detail: [detail, ...describeUnsupported(unsupported)].join("\n"),
        remedy: `The workspace is kept. Mend the cause, and run \`coppice setup ${workspace.name}\`.`,
      });
    const failure = await hooks.create(workspace, create, devcontainer.cwd, task);
    if (failure) throw fail(failure);
    devcontainer.ready = true;
    await setFooting(db, workspace.id, { profile: JSON.stringify(profile) });
    if (isFresh) await cache.keep(workspace.id, request, found.commit, create.flat().length, { unsupported, notes });

    let started: { failure: string | undefined } | undefined;
    const starting = async () => {
      started = {
        failure: (await hooks.run(workspace.id, "start", task)) ?? (await hooks.run(workspace.id, "attach", task)),
      };
    };
    await atMost(this.parts.startWaitMs, starting());
    if (started?.failure) throw fail(started.failure);
    const stillRuns = `A postStartCommand or postAttachCommand is still running: \`coppice jobs ${workspace.name}\` shows it.`;
    return { unsupported, notes: started ? notes : [...notes, stillRuns] };
  }

  /** Ends the workspace's processes, since a boot is when its image and its variables take effect. */
  private async refoot({ id, account_id, image: was }: WorkspaceRow, place: Place, { image, profile }: Plan) {
    const { store, guests, lifecycle, leases } = this.parts;
    if (image) await handCodeTo(place, profile.home, guests.idCount > 1 ? accountIn(image, profile.user).owner : "0:0");
    crashPoint("code-handed-over");
    const write = async (db: Db) => {
      // Once more, so that its layer cannot have lost its last name meanwhile.
      if (image) await findImage(db, account_id, `${image.name.replace(/@.*/, "")}@${image.digest}`);
      await setFooting(db, id, image ? footingOn(image, profile) : { profile: JSON.stringify(profile) });
      await record(db, id, "setup", { image: image?.name ?? was, devcontainer: profile.devcontainer?.file });
    };
    await lifecycle.locked(id, (lease) =>
      lease ? leases.end(lease, "pause", undefined, write) : store.db.transaction().execute(write),
    );
  }
}

const isClone = ({ argv }: { argv: string }) => argv.startsWith('["git","clone"');

const wasCloned = async (db: Db, { id }: WorkspaceRow) => (await jobsOf(db, id).limit(1).execute()).some(isClone);

/** Anything else may have changed the host image's files, and such changes would be nonsense on another image. */
async function holdsOnlyCode(db: Db, { id, profile, parent_id, origin_snapshot_id }: WorkspaceRow): Promise<boolean> {
  if (profile || parent_id || origin_snapshot_id) return false;
  const made = db.selectFrom("snapshots").select("id").where("workspace_id", "=", id);
  const [first, second] = await jobsOf(db, id).limit(2).execute();
  const hasRun = second || (first && !isClone(first));
  return !hasRun && !(await made.where("cause", "in", ["import", "template", "fork"]).executeTakeFirst());
}
