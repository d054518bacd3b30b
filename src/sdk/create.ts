import { textEnd } from "../contract/cut.js";
import { Refusal } from "../contract/errors.js";
import { hostImage, parseReference } from "../contract/image-terms.js";
import type { NetworkPolicyInput } from "../contract/network.js";
import type { Created } from "../contract/workspaces.js";
import { CloneFailed } from "./clone-failed.js";
import { ConnectionError } from "./errors.js";
import { Images, pullingIfMissing } from "./images.js";
import type { FollowOptions } from "./job.js";
import { SetupFailed, type SetupOptions, setupRequest } from "./setup.js";
import type { Transport } from "./transport.js";
import { Workspace } from "./workspace.js";

export interface CreateOptions extends SetupOptions {
  /** Made up when left out. */
  name?: string | undefined;
  /** An http(s) URL, cloned into `$HOME/work`. `onOutput` gets git's progress, and the dev container's commands'. */
  repo?: string | undefined;
  /** A branch, tag or commit of `repo`. */
  ref?: string | undefined;
  /** Names of secrets to grant, before any clone. */
  secrets?: string[] | undefined;
  network?: NetworkPolicyInput | undefined;
  /** Start from this template: `NAME`, or another account's `USER/NAME`. */
  template?: string | undefined;
  /** False runs the dev container's commands even if their result is cached, and keeps no result. */
  cache?: boolean | undefined;
}

/** With `code` and no `repo`, the caller brings the code, and then calls `setUpNew`. */
export async function create(transport: Transport, given: CreateOptions): Promise<Workspace> {
  const options = given.repo ? { ...given, code: originOf(given.repo, given) } : given;
  const { name, repo, ref, secrets, network, template, image, user, code } = options;
  const isStaged = code !== undefined && !template;
  // Now, so that a name which leads nowhere leaves no workspace.
  if (isStaged && image && image !== hostImage) await pullIfMissing(new Images(transport), image, options);
  const footing = isStaged ? { setup: setupRequest(options) } : { image, user, template };
  const created = await pullingIfMissing(transport, options, () =>
    transport.json<Created>("/workspaces", { name, repo, ref, secrets, network, ...footing }),
  );
  const workspace = new Workspace(transport, created.workspace.id, created.workspace.name);
  workspace.lastSetup = created.setup;
  if (!created.setup && !isStaged && (template || (image && image !== hostImage)))
    throw new ConnectionError(`This server is too old for images and templates, and made ${workspace.name} empty.`);
  if (!created.clone) return workspace;

  await followClone(workspace, created.clone.exec_id, options).catch(async (error) => {
    // Whoever clones again by hand expects the image that they asked for.
    if (image) await workspace.setUp({ image, user, devcontainer: false }).catch(() => {});
    throw error;
  });
  // The server notes a clone's files when it first reads them. Now, so that no fork has to.
  await workspace.code.diff().catch((error) => (error instanceof Refusal ? undefined : Promise.reject(error)));
  await setUpNew(workspace, options);
  return workspace;
}

/** For a workspace that has just got its code. A clone's set-up also says what the clone lacks. */
export async function setUpNew(
  workspace: Workspace,
  options: SetupOptions & Pick<CreateOptions, "repo">,
): Promise<void> {
  if (workspace.lastSetup || (options.devcontainer === false && !options.image && !options.user && !options.repo))
    return;
  await workspace.setUp(options).catch((error) => {
    if (!(error instanceof Refusal)) throw error;
    if (error.code !== "route_not_found" || options.image) throw new SetupFailed(workspace, error, options);
  });
}

function originOf(repo: string, { ref = "", cache }: CreateOptions) {
  const name = /([\w.-]+?)(\.git)?\/*$/.exec(repo.slice(-200))?.[1] ?? "work";
  return { folder: `/workspaces/${name}`, source: cache === false ? undefined : `${repo} ${ref}` };
}

async function pullIfMissing(images: Images, image: string, options: CreateOptions): Promise<void> {
  const { name, digest } = parseReference(image);
  if (!(await images.list()).some((each) => each.name === name || each.digest === digest))
    await images.pull(image, options);
}

async function followClone(workspace: Workspace, job: string, { signal, onOutput }: FollowOptions): Promise<void> {
  const decoder = new TextDecoder();
  let said = "";
  const outcome = await workspace
    .job(job)
    .follow({
      signal,
      onOutput: (fd, data) => {
        said = textEnd(said + decoder.decode(data, { stream: true }), 4000);
        return onOutput?.(fd, data);
      },
    })
    .catch((cause: Error) => {
      throw new CloneFailed(workspace, cause.message, { cause });
    });
  if (outcome.exit_code !== 0)
    throw new CloneFailed(workspace, [said, ...(outcome.denied ?? []).map(({ reason }) => reason)].join("\n"));
}
