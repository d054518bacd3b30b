import { Refusal } from "../contract/errors.js";
import { parseReference } from "../contract/image-terms.js";
import type { Image, RegistryCredentials } from "../contract/images.js";
import { resultOf, type TaskOptions } from "./task.js";
import { type Bytes, queryOf, type Transport } from "./transport.js";

export interface PullOptions extends TaskOptions {
  /** Default: in Node, those that Docker has for the registry. */
  credentials?: RegistryCredentials | undefined;
  /** Accept plain HTTP, or any certificate. */
  insecure?: boolean | undefined;
}

const unknown = "The list of images shows whether this one was stored.";

/** The account's OCI images. */
export class Images {
  constructor(private readonly transport: Transport) {}

  async list(): Promise<Image[]> {
    return (await this.transport.json<{ images: Image[] }>("/images")).images;
  }

  /** Moves the name to what the registry has now. Workspaces stay on the image that they were made on. */
  async pull(image: string, options: PullOptions = {}): Promise<Image> {
    const { insecure, signal } = options;
    const credentials = options.credentials ?? (await this.transport.credentialsFor?.(parseReference(image).registry));
    return resultOf(
      await this.transport.send("/images/pull", { image, credentials, insecure }, signal),
      options,
      unknown,
    );
  }

  /** From an OCI archive, or one that `docker save` wrote. Either may be compressed. */
  async import(archive: Bytes, name: string, options: TaskOptions = {}): Promise<Image> {
    const path = `/images/import${queryOf({ image: parseReference(name).name })}`;
    return resultOf(await this.transport.upload(path, archive, options.signal), options, unknown);
  }

  /** Workspaces and templates that lie on it stay whole, and its room is freed with the last of them. */
  async remove(image: string): Promise<Image> {
    return (await this.transport.json<{ image: Image }>("/images/remove", { image })).image;
  }
}

/** Asks again after pulling the image that the first answer missed. */
export async function pullingIfMissing<Result>(transport: Transport, options: TaskOptions, ask: () => Promise<Result>) {
  return ask().catch(async (error) => {
    const image = error instanceof Refusal && error.code === "image_not_found" && error.body.image;
    if (typeof image !== "string") throw error;
    await new Images(transport).pull(image, options);
    return ask();
  });
}
