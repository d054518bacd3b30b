import { refusal } from "../../contract/errors.js";
import { imageLimits } from "../../contract/image-refusals.js";
import { parseReference } from "../../contract/image-terms.js";
import type { Image } from "../../contract/images.js";
import { authorize, type Principal } from "../accounts/principal.js";
import type { DiskWatch } from "../plans/disk-watch.js";
import type { Db } from "../store/schema.js";
import type { Store } from "../store/store.js";
import type { Layers } from "../workspaces/layers.js";
import { configOf } from "./profile.js";
import type { ImageRow } from "./rows.js";

export const imagesOf = (db: Db, accountId: string) =>
  db.selectFrom("images").selectAll().where("account_id", "=", accountId).orderBy("name");

/** By name, or by digest under any name. The refusal's `image` is what to pull. */
export async function findImage(db: Db, accountId: string, reference: string): Promise<ImageRow> {
  const { name, digest } = parseReference(reference);
  const all = imagesOf(db, accountId);
  const row =
    (await all.where("name", "=", name).executeTakeFirst()) ??
    (digest && (await all.where("digest", "=", digest).executeTakeFirst()));
  if (row) return { ...row, name };
  throw refusal("image_not_found", { detail: `The account has no image ${name}.`, image: name });
}

function imageOf(row: ImageRow): Image {
  const { name, digest, source, size_bytes, created_at_ms } = row;
  const { user, workdir } = configOf(row);
  return { name, digest, source, size_bytes, user: user ?? "root", workdir, created_at_ms };
}

/** Each account's names for images. An image's layer stays for as long as a name, a workspace or a template has it. */
export class Images {
  constructor(
    private readonly store: Store,
    private readonly layers: Layers,
    private readonly disk: DiskWatch,
  ) {}

  async list(accountId: string): Promise<Image[]> {
    return (await imagesOf(this.store.db, accountId).execute()).map(imageOf);
  }

  /** Gives the name to this image. The caller has pinned its layer. */
  async put(principal: Principal, image: Omit<ImageRow, "created_at_ms">): Promise<Image> {
    const row = { ...image, created_at_ms: Date.now() };
    await this.store.db.transaction().execute(async (db) => {
      const old = await imagesOf(db, row.account_id).where("name", "=", row.name).executeTakeFirst();
      // To follow a tag is to pull. Anything else takes the name away from an image, as a removal does.
      if (old && old.digest !== row.digest && [old, row].some(({ source }) => source === "archive"))
        authorize(principal, "image.manage");
      const others = imagesOf(db, row.account_id).clearSelect().select("name").where("name", "!=", row.name);
      if ((await others.execute()).length >= imageLimits.images)
        throw refusal("image_limit", { detail: `An account may have ${imageLimits.images} images.` });
      await db
        .insertInto("images")
        .values(row)
        .onConflict((conflict) => conflict.columns(["account_id", "name"]).doUpdateSet(row))
        .execute();
    });
    await Promise.all([this.store.durable(), this.disk.settle(row.account_id)]);
    return imageOf(row);
  }

  async remove(account_id: string, reference: string): Promise<Image> {
    const { name } = parseReference(reference);
    const named = this.store.db.deleteFrom("images").where((row) => row.and({ account_id, name }));
    const row = await named.returningAll().executeTakeFirst();
    if (!row) throw refusal("image_not_found", { detail: `The account has no image ${name}.` });
    await this.store.durable();
    await this.layers.collectSoon();
    await this.disk.settle(account_id);
    return imageOf(row);
  }
}
