import { createHash } from "node:crypto";
import { imageLimits } from "../../contract/image-refusals.js";
import { hostImage } from "../../contract/image-terms.js";
import type { Setup, SetupRequest } from "../../contract/setup.js";
import type { Fleet } from "../../sandbox/fleet.js";
import type { Guests } from "../../sandbox/machine.js";
import { imagesOf } from "../images/images.js";
import type { TemplateRow } from "../images/rows.js";
import type { Errands } from "../jobs/errands.js";
import { jobsOf } from "../jobs/rows.js";
import type { Access } from "../network/access.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import { deleteTemplate, startFrom, templateFrom, updateTemplate } from "../templates/rows.js";
import type { Activity } from "../workspaces/activity.js";
import { layersOf } from "../workspaces/layers.js";
import type { Leases } from "../workspaces/leases.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import { requireLive, workspaceRow } from "../workspaces/rows.js";
import { runScript } from "./code-folder.js";

export type Remarks = Pick<Setup, "unsupported" | "notes">;

interface Parts {
  db: Db;
  guests: Guests;
  fleet: Fleet | undefined;
  lifecycle: Lifecycle;
  leases: Leases;
  errands: Errands;
  access: Access;
  activity: Activity;
}

const hashOf = (value: unknown) => createHash("sha256").update(JSON.stringify(value)).digest("hex");
const cachedFor = (db: Db, accountId: string) =>
  db.selectFrom("templates").selectAll().where("account_id", "=", accountId).where("cache_key", "is not", null);

/** A branch comes before a tag of its name, as for `git checkout`. */
const askRemote = `
case $REF in '') set -- HEAD ;; *) set -- "refs/heads/$REF" "refs/tags/$REF^{}" "refs/tags/$REF" "$REF" ;; esac
refs=$(git ls-remote -- "$REPO" "$@")
for wanted; do printf '%s\\n' "$refs" | while read -r id name; do [ "$name" != "$wanted" ] || echo "$id"; done; done`;

/** Finished set-ups, kept as templates of their account's, and found again by what went into them. */
export class SetupCache {
  constructor(private readonly parts: Parts) {}

  /** Covers all inputs but the commit and the image's digest, which are compared with what they are at the next create. */
  private async keyOf({ id, network }: WorkspaceRow, request: SetupRequest): Promise<string | undefined> {
    const { source, image, user, devcontainer, local_env, local_folder } = request;
    if (!source || devcontainer === false) return undefined;
    const granted = this.parts.db.selectFrom("secrets").innerJoin("grants", "secret_id", "id");
    const secrets = await granted
      .select(["id", "rotated_at_ms"])
      .where("workspace_id", "=", id)
      .orderBy("id")
      .execute();
    const local = [Object.entries(local_env ?? {}).sort(), local_folder?.split(/[\\/]/).at(-1)];
    return hashOf([source, image, user, devcontainer ?? true, local, secrets, network, this.parts.guests.idCount]);
  }

  /**
   * Only if the create announced this set-up, and nothing has touched the workspace since but the one clone or push of
   * its code and the set-up's own `commands`: whatever else it holds would turn up in every later create.
   */
  async keep(id: string, request: SetupRequest, commit_id: string, commands: number, remarks: Remarks): Promise<void> {
    const { db, lifecycle, activity } = this.parts;
    const cache_key = await this.keyOf(await workspaceRow(db, id), request);
    if (!cache_key) return;
    const name = `setup-${hashOf([cache_key, commit_id]).slice(0, 12)}`;
    await lifecycle.withFreshHead(id, { cause: "template", label: name }, (workspace) =>
      db.transaction().execute(async (db) => {
        const jobs = await jobsOf(db, id)
          .limit(commands + 2)
          .execute();
        if ((activity.takeWrites(id) ?? Infinity) + jobs.length !== commands + 1) return;
        const description = `The set-up of ${workspace.name}${commit_id && ` at ${commit_id.slice(0, 8)}`}`;
        const made = await templateFrom(db, requireLive(workspace), name);
        const row = { ...made, description, cache_key, commit_id, setup: JSON.stringify(remarks) };
        const others = await cachedFor(db, row.account_id).orderBy("used_at_ms", "desc").execute();
        const surplus = others.filter((other) => other.name !== name).slice(imageLimits.cachedSetups - 1);
        for (const old of [...surplus, ...others.filter((other) => other.name === name)]) await deleteTemplate(db, old);
        // One that was shared is a template like any other by now, and stays.
        await db
          .insertInto("templates")
          .values(row)
          .onConflict((conflict) => conflict.doNothing())
          .execute();
      }),
    );
  }

  /** Gives a new workspace a finished set-up, if there is one for its inputs. */
  async restore(workspace: WorkspaceRow, request: SetupRequest, remote?: Remote): Promise<Remarks | undefined> {
    const { db, lifecycle, leases } = this.parts;
    const key = await this.keyOf(workspace, request);
    if (key) this.parts.activity.countWrites(workspace.id);
    const candidates = (db: Db) => cachedFor(db, workspace.account_id).where("cache_key", "=", key ?? "");
    if (!key || !(await candidates(db).executeTakeFirst())) return undefined;
    const commit = remote && (await this.commitOf(workspace, remote));
    if (commit === "") return undefined;

    let remarks: Remarks | undefined;
    const take = async (db: Db) => {
      const row = (await candidates(db).execute()).find((each) => !commit || each.commit_id?.startsWith(commit));
      if (!row || !(await this.hasPresentImage(db, row))) return;
      if (this.parts.fleet?.canBeHad(layersOf(row)) === false) return;
      await startFrom(db, requireLive(await workspaceRow(db, workspace.id)), row);
      await updateTemplate(db, row, { used_at_ms: Date.now() });
      this.parts.activity.takeWrites(workspace.id);
      remarks = JSON.parse(row.setup as string);
    };
    await lifecycle.locked(workspace.id, (lease) =>
      lease ? leases.end(lease, "discard", undefined, take) : db.transaction().execute(take),
    );
    return remarks;
  }

  private async hasPresentImage(db: Db, { account_id, image, image_layer, image_fingerprint }: TemplateRow) {
    if (!image_layer || image === hostImage) return image_fingerprint === this.parts.guests.imageFingerprint();
    const named = image.includes("@") || (await imagesOf(db, account_id).where("name", "=", image).executeTakeFirst());
    return named === true || named?.digest === image_fingerprint;
  }

  /** What a clone would check out just now. Empty if the remote does not say: the clone will then tell why. */
  private async commitOf(workspace: WorkspaceRow, { repo, ref = "" }: Remote): Promise<string> {
    if (/^[0-9a-f]{40}$/.test(ref)) return ref;
    const secrets = await this.parts.access.forJob(workspace.id);
    const env = { ...secrets.env, REPO: repo, REF: ref, GIT_TERMINAL_PROMPT: "0" };
    const place = this.parts.errands.inside(workspace, "set-up");
    const { output, exit_code } = await runScript(place, askRemote, { env, timeoutMs: 60_000 }).finally(place.close);
    if (exit_code !== 0) return "";
    return /^[0-9a-f]{40,64}/.exec(output.toString())?.[0] ?? (/^[0-9a-f]{7,}$/.test(ref) ? ref : "");
  }
}

export interface Remote {
  repo: string;
  ref?: string | undefined;
}
