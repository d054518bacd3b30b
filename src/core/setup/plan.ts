import { type Devcontainer, parseDevcontainer } from "../../contract/devcontainer.js";
import { refusal } from "../../contract/errors.js";
import { hostImage, parseReference } from "../../contract/image-terms.js";
import type { SetupRequest } from "../../contract/setup.js";
import { findImage } from "../images/images.js";
import { configOf, type Profile, plainProfile, profileFor, profileOf, type Stage } from "../images/profile.js";
import type { ImageRow } from "../images/rows.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import type { Remarks } from "./cache.js";
import type { findDevcontainer } from "./code-folder.js";
import { imageNotes, localEnvNotes } from "./notes.js";
import { expander, labelEntries, recipeOf, userIn } from "./recipe.js";
import { unsupportedIn } from "./unsupported.js";

const usualPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

export interface Plan extends Remarks {
  /** The one to put the workspace on. Undefined if it stays where it is. */
  image: ImageRow | undefined;
  profile: Profile;
  create: Stage[];
  mountPoint?: string;
}

interface Inputs {
  workspace: WorkspaceRow;
  /** Whether it holds nothing but its code, and so can still be put on another image. */
  isFresh: boolean;
  request: SetupRequest;
  found: Awaited<ReturnType<typeof findDevcontainer>> | undefined;
  idCount: number;
}

/** Decides all of a set-up. Every refusal that need not wait comes from here, before any change. */
export async function planSetup(db: Db, { workspace, isFresh, request, found, idCount }: Inputs): Promise<Plan> {
  const before = profileOf(workspace);
  const config = found?.file ? parseDevcontainer(found.bytes, found.file) : undefined;
  const folder = request.local_folder ?? before.devcontainer?.folder ?? `/workspaces/${workspace.name}`;
  const local = { env: { ...before.personal?.values, ...request.local_env }, folder };
  const { expand, folder: cwd, mountPoint } = expander(config ?? {}, local);
  const notes: string[] = [];

  const wanted = request.image ?? (expand(config?.image ?? "") || undefined);
  const name = wanted === undefined || wanted === hostImage ? wanted : parseReference(wanted).name;
  const isOtherImage = name && name !== workspace.image && (request.image || !workspace.profile);
  if (!isFresh && (isOtherImage || (request.user && request.user !== before.user))) {
    const detail = `${workspace.name} is in use on the image ${workspace.image}, and keeps that image and its user.`;
    throw refusal("setup_too_late", { detail });
  }
  if (!isFresh && name && name !== workspace.image)
    notes.push(`The workspace stays on ${workspace.image}, not ${name}.`);
  const image = isFresh && name && name !== hostImage ? await findImage(db, workspace.account_id, name) : undefined;
  const own = image ? configOf(image) : before.image;
  if (!own && request.user) throw refusal("invalid_request", { detail: "`user` needs an image other than host." });

  const label = config ? labelEntries(own?.metadata ?? null) : [];
  const named = config && userIn([...label, config], expand);
  const { user, home, workdir } = before;
  const plain = image
    ? profileFor(image, request.user ?? named)
    : { ...plainProfile, user, home, workdir, image: before.image, env: own?.env ?? {} };
  if (image) notes.push(...imageNotes(image, plain, idCount));
  if (found?.several)
    notes.push(
      `There are several dev containers (${found.several}). Choose: \`coppice setup ${workspace.name} --devcontainer PATH\`.`,
    );
  if (!config || !found) return { image, profile: plain, create: [], unsupported: [], notes };

  const implied = { HOME: plain.home, PATH: own ? usualPath : found.path };
  const { create, ports, otherHosts, ...commands } = recipeOf(label, config, local, plain.env, implied);
  const { env, start, attach } = recipeOf(label, config, { folder, env: {} }, plain.env, implied);
  const profile: Profile = {
    ...plain,
    ...commands,
    devcontainer: { file: found.file, folder, cwd, ports, ready: false },
    ...(Object.keys(local.env).length > 0 && { personal: { values: local.env, without: { env, start, attach } } }),
  };
  const unsupported = [
    ...unsupportedIn(config),
    ...label
      .flatMap((entry) => unsupportedIn(entry, true))
      .map((each) => ({ ...each, key: `${each.key}, in the image's label` })),
    ...otherHosts.map((port) => ({
      key: `forwardPorts ${port}`,
      way_round: "Run that service in the workspace itself.",
    })),
    ...(own ? [] : lostOnHost(config)),
  ];
  if (!own && !name) notes.push("The file names no image, so the workspace is on the host image.");
  return { image, profile, create, mountPoint, unsupported, notes: [...notes, ...localEnvNotes(config, local.env)] };
}

function lostOnHost(config: Devcontainer): Remarks["unsupported"] {
  const way_round = "On the host image, commands run as root. Create with an `--image` that has this user.";
  const keys = (["containerUser", "remoteUser"] as const).filter((key) => config[key] && config[key] !== "root");
  return keys.map((key) => ({ key, way_round }));
}
