import { textStart } from "../../contract/cut.js";
import { Devcontainer } from "../../contract/devcontainer.js";
import type { Unsupported } from "../../contract/setup.js";

const buildIt =
  "Coppice builds no image. Build one, as with `devcontainer build --image-name NAME`; bring it in with `docker save NAME | coppice image import - NAME`; and create with `--image NAME`.";
const compose =
  "A workspace is one container. Create with the `--image` of the main service, install the others in it, and run them with `coppice service add`.";
const noMounts =
  "A workspace mounts nothing of the host, and all of its disk persists. Copy files in with `coppice cp`, and give keys with `coppice secret`.";
const noPrivileges = "A workspace gets no more privileges, devices or Docker options.";

const waysRound: Record<string, string> = {
  ...Object.fromEntries(["build", "dockerFile", "context"].map((key) => [key, buildIt])),
  ...Object.fromEntries(["dockerComposeFile", "service", "runServices"].map((key) => [key, compose])),
  ...Object.fromEntries(["privileged", "capAdd", "securityOpt", "runArgs"].map((key) => [key, noPrivileges])),
  features: `Install the same tools in onCreateCommand, or use an image that has them. ${buildIt}`,
  initializeCommand: "Nothing of a repository runs on the host. Run it yourself first, or move it to onCreateCommand.",
  mounts: noMounts,
  workspaceMount: `The code is copied in, and its target is a link to it. ${noMounts}`,
  appPort: "Put the ports in forwardPorts, or use `coppice expose` or `coppice forward`.",
  entrypoint: "No entrypoint runs. Start what it would in postStartCommand, or as a service.",
  overrideCommand: "The image's own command never runs. Start it in postStartCommand, or as a service.",
  hostRequirements: "The account's plan sets the limits: `coppice status` shows them.",
  secrets: "Grant them with `--secret NAME`.",
  userEnvProbe: "No shell's start-up files are read for a command. Put the variables in remoteEnv.",
  waitFor: "A create waits for every command up to postCreateCommand.",
  customizations: "They are for editors, and a workspace has none.",
};

const asksNothing = (value: unknown) =>
  value === null || value === "" || (typeof value === "object" && Object.keys(value as object).length === 0);
/** What a workspace is like anyway. */
const asItIs: Record<string, unknown> = { privileged: false, init: true, overrideCommand: true, userEnvProbe: "none" };

/** With `onlyWeighty`, as for an image's label, only keys whose lack could make a command fail. */
export function unsupportedIn(config: Devcontainer, onlyWeighty = false): Unsupported[] {
  return Object.entries(config).flatMap(([key, value]) => {
    const isHonoured = Object.hasOwn(Devcontainer.shape, key) || key === "name" || key === "$schema";
    if (isHonoured || asksNothing(value) || asItIs[key] === value) return [];
    if (onlyWeighty && !["entrypoint", "mounts", "privileged", "capAdd"].includes(key)) return [];
    const way_round = Object.hasOwn(waysRound, key) ? (waysRound[key] as string) : "It has no effect in a workspace.";
    return { key: textStart(key, 100), way_round };
  });
}
