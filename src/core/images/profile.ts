import { z } from "zod";
import { refusal } from "../../contract/errors.js";
import type { Base } from "../../sandbox/machine.js";
import type { Footing, ImageConfig, ImageRow } from "./rows.js";

const Text = z.string().regex(/^[^\0]*$/);
const Variables = z.record(z.string().regex(/^[^=\0]+$/), Text.nullable());

/** Commands that run at once. */
const Stage = z.array(z.object({ label: Text, argv: z.array(Text).min(1) })).max(32);
export type Stage = z.infer<typeof Stage>;
const Stages = z.array(Stage).max(100);

const Commands = z.object({ env: Variables, start: Stages, attach: Stages });

/** How a workspace's commands start. An export holds one too, so it has a schema. */
export const Profile = Commands.extend({
  user: Text.nullable(),
  home: Text,
  workdir: Text.nullable(),
  devcontainer: z
    .object({ file: Text, folder: Text, cwd: Text, ports: z.array(z.int()), ready: z.boolean() })
    .optional(),
  /** The image's own variables and its dev container label, for a later set-up: its name may be gone by then. */
  image: z.object({ env: Variables, metadata: z.string().nullable() }).optional(),
  /** The values from the user's own machine, and the same commands without them, for what leaves the account. */
  personal: z.object({ values: z.record(z.string(), Text), without: Commands }).optional(),
});
export type Profile = z.infer<typeof Profile>;

export const plainProfile: Profile = { env: {}, start: [], attach: [], user: null, home: "/root", workdir: null };

export const profileOf = ({ profile }: Pick<Footing, "profile">): Profile =>
  profile ? JSON.parse(profile) : plainProfile;

export const userOf = ({ user }: Profile, idCount: number) => (idCount > 1 && user) || "root";

export const footingOf = ({ image, image_fingerprint, image_layer, profile }: Footing): Footing => ({
  image,
  image_fingerprint,
  image_layer,
  profile,
});

export function baseOf(footing: Pick<Footing, "image_layer" | "profile">): Base | undefined {
  if (!footing.profile && !footing.image_layer) return undefined;
  const { env, user, workdir } = profileOf(footing);
  return { image: footing.image_layer, env, user, workdir };
}

export function forOthers(footing: Footing): Footing {
  if (!footing.profile) return footingOf(footing);
  const { personal, ...profile } = profileOf(footing);
  return { ...footingOf(footing), profile: JSON.stringify({ ...profile, ...personal?.without }) };
}

export const configOf = (image: ImageRow): ImageConfig => JSON.parse(image.config);

/** The ids and the home that `user` has in the image. @throws the refusal, if it has no such user. */
export function accountIn(image: ImageRow, user: string | null): { owner: string; home: string } {
  const [wanted = ""] = (user ?? "0").split(":");
  const isNumber = /^\d+$/.test(wanted);
  const rows = `${configOf(image).passwd}\nroot:x:0:0::/root`.split("\n").map((line) => line.split(":"));
  const row = rows.find((fields) => fields[isNumber ? 2 : 0] === wanted);
  if (!row && !isNumber) {
    const remedy = "Give one that it has, as in `--user root`.";
    throw refusal("invalid_image", { detail: `${image.name} has no user ${JSON.stringify(wanted)}.`, remedy });
  }
  const [, , uid = wanted, gid = wanted, , home] = row ?? [];
  return { owner: `${Number(uid)}:${Number(gid)}`, home: home || "/" };
}

/** An empty workspace's. `user` takes the place of the image's own. */
export function profileFor(image: ImageRow, user?: string | null): Profile {
  const { env, workdir, metadata, user: own } = configOf(image);
  const home = env.HOME ?? accountIn(image, user ?? own).home;
  return { ...plainProfile, env, workdir, user: user ?? own, home, image: { env, metadata } };
}

export const footingOn = (image: ImageRow, profile: Profile): Footing => ({
  image: image.name,
  image_fingerprint: image.digest,
  image_layer: image.layer,
  profile: JSON.stringify(profile),
});
