import { Option } from "commander";
import type { TaskProgress } from "../contract/images.js";
import { describeProgress } from "../contract/setup-wording.js";
import type { TaskOptions } from "../sdk/index.js";
import { repeated } from "./arguments.js";
import type { Context } from "./context.js";
import { exitCodes, Failure } from "./failure.js";
import { offeringTools } from "./image-tools.js";
import { interruptible } from "./interrupt.js";
import { agrees } from "./prompt.js";
import { oneLine, printable } from "./text.js";

export interface SetupFlags {
  image?: string;
  user?: string;
  devcontainer?: string | false;
  localEnv?: string[];
}

export const setupFlags = () => [
  new Option("--image <ref>", "an OCI image, pulled if need be, or host (default: the dev container's, or host)"),
  new Option("--user <user>", "whom commands run as (default: the dev container's or the image's user)"),
  new Option("--devcontainer <path>", "the devcontainer.json to follow (default: the one in a usual place)"),
  new Option("--no-devcontainer", "leave the code's devcontainer.json aside"),
  new Option("--local-env <name>", "give the dev container this variable of yours; may be repeated").argParser(
    repeated,
  ),
];

export function setupOptions({ env }: Context, { image, user, devcontainer, localEnv = [] }: SetupFlags) {
  const unset = localEnv.find((name) => env[name] === undefined);
  if (unset !== undefined)
    throw new Failure(
      "invalid_request",
      `The variable ${unset} is not set.`,
      "Give --local-env only a name, and export it.",
    );
  return {
    image,
    user,
    devcontainer,
    localEnv: Object.fromEntries(localEnv.map((name) => [name, env[name] as string])),
  };
}

/** The variables that were named, and the others that a dev container wants if the user agrees to hand them over. */
export async function withAgreed({ env }: Context, wanted: string[], named: Record<string, string> = {}) {
  const asked = Object.entries(env).filter(([name]) => wanted.includes(name) && !Object.hasOwn(named, name));
  const names = oneLine(asked.map(([name]) => name).join(", "));
  const question = `The dev container asks for these variables of yours: ${names}.\nIts code could read them and send them anywhere. Hand them over?`;
  return asked.length > 0 && (await agrees(question))
    ? { ...(Object.fromEntries(asked) as Record<string, string>), ...named }
    : named;
}

/** Shows long work on one line: its step, or the last that a command printed. It may be begun again, once tools are installed. */
export function showing<Result>(context: Context, label: string, work: (options: TaskOptions) => Promise<Result>) {
  return offeringTools(context, () =>
    context.progress.during(label, (update) => {
      let step = label;
      const onProgress = (progress: TaskProgress) => {
        step = progress.message;
        update(describeProgress(progress));
      };
      const onOutput = (_: number, data: Uint8Array) => {
        const latest = Buffer.from(data)
          .toString()
          .trim()
          .split(/[\r\n]/)
          .at(-1);
        if (latest) update(`${step}: ${printable(latest)}`);
      };
      return interruptible((signal) =>
        work({ signal, onProgress, onOutput }).catch((error: Error) => {
          if (error.name !== "AbortError") throw error;
          const left =
            "An image that was on its way is dropped, and a set-up goes on. `coppice list` shows what exists.";
          throw Object.assign(new Failure("interrupted", "Interrupted.", left), { exitCode: exitCodes.interrupted });
        }),
      );
    }),
  );
}
