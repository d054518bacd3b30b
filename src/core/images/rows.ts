import type { Image } from "../../contract/images.js";

/** What a workspace's layers lie on. It passes to its forks and its templates. */
export interface Footing {
  /** The name that it was asked for by. */
  image: string;
  /** An OCI image's digest, or the state of the host's programs. */
  image_fingerprint: string;
  /** Null for the host image. */
  image_layer: string | null;
  /** A `Profile`, as JSON. */
  profile: string | null;
}

/** One account's name for an image. */
export interface ImageRow extends Pick<Image, "name" | "digest" | "source" | "size_bytes" | "created_at_ms"> {
  account_id: string;
  layer: string;
  /** An `ImageConfig`, as JSON. */
  config: string;
}

export interface ImageConfig {
  env: Record<string, string>;
  user: string | null;
  workdir: string | null;
  /** Its label `devcontainer.metadata`. */
  metadata: string | null;
  passwd: string;
  /** Which of sh and git it lacks. */
  lacks: string[];
  isBusyBox: boolean;
}

export interface TemplateRow extends Footing {
  account_id: string;
  name: string;
  description: string | null;
  shared: 0 | 1;
  /** These four are JSON. */
  layers: string;
  services: string;
  network: string | null;
  secrets: string;
  /** Of a dev container's set-up: its inputs, the commit, and what was said of it, as JSON. */
  cache_key: string | null;
  commit_id: string | null;
  setup: string | null;
  created_at_ms: number;
  used_at_ms: number;
}

export interface ImageTables {
  images: ImageRow;
  templates: TemplateRow;
}
