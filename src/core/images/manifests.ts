// The JSON of the OCI image specification, and Docker's, as far as it is read. It comes from anyone.

import { z } from "zod";
import { textStart } from "../../contract/cut.js";
import { refusal } from "../../contract/errors.js";
import { digestPattern } from "../../contract/image-terms.js";
import type { ImageConfig } from "./rows.js";

const Digest = z.string().regex(digestPattern);
const Text = z.string().regex(/^[^\0]*$/);
const Platform = z.object({ os: z.string().max(50), architecture: z.string().max(50) });
type Platform = z.infer<typeof Platform>;

export const Manifest = z.object({
  manifests: z.array(z.object({ digest: Digest, platform: Platform.nullish() })).nullish(),
  layers: z.array(z.object({ size: z.number(), mediaType: z.string().nullish() })).nullish(),
});

export const Config = Platform.extend({
  config: z
    .object({
      Env: z.array(Text).nullish(),
      User: Text.max(256).nullish(),
      WorkingDir: Text.max(1024).nullish(),
      Labels: z.record(z.string(), z.string()).nullish(),
    })
    .nullish(),
  rootfs: z.object({ diff_ids: z.array(Digest).nullish() }),
});
type Config = z.infer<typeof Config>;

export function read<Schema extends z.ZodType>(schema: Schema, bytes: Buffer, what: string): z.output<Schema> {
  try {
    return schema.parse(JSON.parse(bytes.toString()));
  } catch (error) {
    const where = error instanceof z.ZodError ? `is wrong at ${error.issues[0]?.path.join(".")}` : "is no JSON";
    throw refusal("image_damaged", { detail: `The image's ${what} ${textStart(where, 200)}.` });
  }
}

const goNames: Record<string, string> = { x64: "amd64", ia32: "386", ppc64: "ppc64le" };
const here = `linux/${goNames[process.arch] ?? process.arch}`;
const spelled = ({ os, architecture }: Platform) => `${os}/${architecture}`;

/** The one that this machine runs. */
export function forThisMachine<Each extends { platform?: Platform | null | undefined }>(
  all: Each[],
  name: string,
): Each {
  const found = all.find(({ platform }) => !platform || spelled(platform) === here);
  if (found) return found;
  // Attestations are listed as images for unknown/unknown.
  const others = new Set(
    all.flatMap(({ platform }) => (platform && platform.os !== "unknown" ? spelled(platform) : [])),
  );
  const list = [...others].slice(0, 20).join(", ") || "no platform";
  throw refusal("image_wrong_platform", { detail: `${name} is for ${list}, and the server's machine is ${here}.` });
}

export function imageConfigOf({ config }: Config, facts: string): ImageConfig {
  const [lacks = "", ...passwd] = facts.replaceAll("\0", "").split("\n");
  const pairs = (config?.Env ?? []).flatMap((entry) => {
    const [, name, value = ""] = /^([^=]+)=(.*)$/s.exec(entry) ?? [];
    return name ? [[name, value]] : [];
  });
  return {
    env: Object.fromEntries(pairs),
    user: config?.User || null,
    workdir: config?.WorkingDir?.startsWith("/") ? config.WorkingDir : null,
    metadata: config?.Labels?.["devcontainer.metadata"] ?? null,
    passwd: passwd.join("\n"),
    lacks: ["sh", "git"].filter((program) => lacks.split(" ").includes(program)),
    isBusyBox: lacks.endsWith("busybox"),
  };
}
