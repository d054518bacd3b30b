import { Refusal } from "../contract/errors.js";
import { parseReference } from "../contract/image-terms.js";
import type { Image, RegistryCredentials } from "../contract/images.js";
import { shellWords } from "../contract/wording.js";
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

/**
 * Asks again after pulling the image that the first answer missed. Docker's credentials are used only for the image
 * that the caller named: a repository's file could otherwise have any of the user's private images brought to its code.
 */
export async function pullingIfMissing<Result>(
  transport: Transport,
  options: TaskOptions & { image?: string | undefined },
  ask: () => Promise<Result>,
) {
  return ask().catch(async (error) => {
    const image = error instanceof Refusal && error.code === "image_not_found" && error.body.image;
    if (typeof image !== "string") throw error;
    if (options.image) await new Images(transport).pull(options.image, options);
    else await pullAnonymously(transport, image, options);
    return ask();
  });
}

async function pullAnonymously(transport: Transport, image: string, options: TaskOptions): Promise<void> {
  try {
    await resultOf(await transport.send("/images/pull", { image }, options.signal), options, unknown);
  } catch (error) {
    if (!(error instanceof Refusal && error.code === "registry_refused")) throw error;
    const pull = shellWords(["coppice", "image", "pull", image]);
    const remedy = `Your registry login is not used for an image that the code names. If the code may have this one, run \`${pull}\`.`;
    throw new Refusal(error.status, { ...error.body, remedy });
  }
}
