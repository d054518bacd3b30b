import { hostImage } from "../../contract/image-terms.js";
import type { Db } from "../store/schema.js";

/** The layers that images, templates and workspaces' footings name: everyone's, or those that one account answers for. */
export async function keptLayers(db: Db, accountId?: string): Promise<string[]> {
  const images = db.selectFrom("images").select("layer");
  const templates = db.selectFrom("templates").select(["layers", "image", "image_layer"]);
  const footings = db
    .selectFrom("workspaces")
    .select("image_layer as layer")
    .distinct()
    .where("image_layer", "is not", null)
    .where("deleted_at_ms", "is", null);
  const rows = [
    ...(await (accountId ? images.where("account_id", "=", accountId) : images).execute()),
    ...(await (accountId
      ? footings.where("account_id", "=", accountId).where("image", "!=", hostImage)
      : footings
    ).execute()),
  ];
  const saved = await (accountId ? templates.where("account_id", "=", accountId) : templates).execute();
  return [
    ...rows.flatMap(({ layer }) => layer ?? []),
    ...saved.flatMap(({ layers, image, image_layer }) => [
      ...JSON.parse(layers),
      ...(image_layer && !(accountId && image === hostImage) ? [image_layer] : []),
    ]),
  ];
}
