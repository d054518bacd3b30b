import { Refusal } from "../contract/errors.js";
import type { SetupRequest } from "../contract/setup.js";
import { shellWords } from "../contract/wording.js";
import type { TaskOptions } from "./task.js";

export interface SetupOptions extends TaskOptions {
  /** An OCI image's reference, or `host`. Default: the dev container's, or else `host`. */
  image?: string | undefined;
  /** Whom commands run as, in place of the image's or the dev container's user. */
  user?: string | undefined;
  /** False to leave the code's devcontainer.json aside, or its path. Default: the one in a usual place. */
  devcontainer?: boolean | string | undefined;
  /** The values of the file's `localEnv` variables. Nothing is taken from this process's own. */
  localEnv?: Record<string, string> | undefined;
  /** Where the code came from. With a `source`, which stands for exactly this code, the set-up is cached. */
  code?: { folder?: string | undefined; source?: string | undefined } | undefined;
}

export function setupRequest({ image, user, devcontainer, localEnv, code }: SetupOptions): SetupRequest {
  return { image, user, devcontainer, local_env: localEnv, local_folder: code?.folder, source: code?.source };
}

/** The workspace was created and has its code, but is not what its image or its dev container asks for. */
export class SetupFailed<Workspace extends { name: string } = { name: string }> extends Refusal {
  constructor(
    readonly workspace: Workspace,
    { status, body }: Refusal,
    { image, user, devcontainer, localEnv = {} }: SetupOptions = {},
  ) {
    const { name } = workspace;
    const detail = `The workspace ${name} exists, but is not set up. ${body.detail ?? ""}`;
    // The workspace knows none of these yet.
    const chosen = Object.entries({ image, user, devcontainer }).flatMap(([flag, value]) =>
      typeof value === "string" ? [`--${flag}`, value] : value === false ? `--no-${flag}` : [],
    );
    const line = shellWords([name, ...chosen, ...Object.keys(localEnv).flatMap((each) => ["--local-env", each])]);
    const again = `Then run \`coppice setup ${line}\`, or delete the workspace and create it again.`;
    super(status, { ...body, detail, remedy: body.error === "setup_failed" ? body.remedy : `${body.remedy} ${again}` });
  }
}
