import { type Devcontainer, localEnvNames } from "../../contract/devcontainer.js";
import { configOf, type Profile } from "../images/profile.js";
import type { ImageRow } from "../images/rows.js";

/** What will not work as one would expect, said before it fails. */
export function imageNotes(image: ImageRow, { user }: Profile, idCount: number): string[] {
  const { lacks, isBusyBox } = configOf(image);
  const notes: string[] = [];
  if (idCount === 1 && user && !/^(root|0)(:|$)/.test(user))
    notes.push(`Commands run as root, not as ${user}: this server's workspaces have one user. See \`coppice doctor\`.`);
  if (lacks.includes("sh"))
    notes.push("The image has no shell. Commands run, but file operations, terminals and secrets' files do not.");
  if (lacks.includes("git"))
    notes.push("The image has no git. Until that is installed, push, pull and diff do not work.");
  if (isBusyBox && !lacks.includes("sh"))
    notes.push(
      "It has BusyBox. Operations that write, list or search files need GNU coreutils, findutils, grep and tar.",
    );
  return notes;
}

export function localEnvNotes(config: Devcontainer, given: Record<string, string>): string[] {
  const names = localEnvNames(config).slice(0, 50);
  const [passed, unset] = [true, false].map((wanted) => names.filter((name) => Object.hasOwn(given, name) === wanted));
  return [
    ...(passed?.length ? [`The workspace has these variables of your machine: ${passed.join(", ")}.`] : []),
    ...(unset?.length
      ? [
          `These localEnv variables were not given, and are empty or have their default: ${unset.join(", ")}. The user can give one with \`coppice setup NAME --local-env VARIABLE\`.`,
        ]
      : []),
  ];
}
