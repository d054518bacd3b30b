// What docs/workspaces.md promises of one workspace, used by one client at a time.
import { isDeepStrictEqual } from "node:util";

/** `log` is a file that commands add words to, and `notes` one that edits do. `token` is the fencing token. */
export const justStarted = { phase: "running", token: 1, log: "", notes: "" };

const isLive = ({ phase }) => phase === "running" || phase === "paused";
const added = (now, file, word) => ({ ...now, [file]: `${now[file]}${word}\n` });
const fits = (now, seen) => isDeepStrictEqual({ ...now, ...seen }, now);

/** Each gives the state that follows, or false if the event cannot happen now. */
const rules = {
  saw: (now, { seen, needsLive }) => (needsLive ? isLive(now) : now.phase !== "deleted") && fits(now, seen) && now,
  refused: (now, { error }) =>
    now.phase === { workspace_not_found: "deleted", workspace_archived: "archived", lease_held: "running" }[error] &&
    now,
  // A command or an edit wakes the workspace at one instant, and has its effect at a later one.
  mayHaveWoken: (now) => now.phase === "paused" && { ...now, phase: "running", token: now.token + 1 },
  added: (now, { file, word, after = now[file], position = after.split("\n").length }) =>
    now.phase === "running" && now[file] === after && after.split("\n").length === position && added(now, file, word),
  mayHaveAdded: (now, { file, word }) => now.phase === "running" && added(now, file, word),
  paused(now, { released, state }) {
    const next = isLive(now) ? { ...now, phase: "paused" } : now;
    return released === (now.phase === "running") && next.phase === state && next;
  },
  rewound: (now, { files }) => isLive(now) && { ...now, ...files, phase: "paused" },
  archived: (now, { pause }) =>
    now.phase !== "deleted" && (pause || now.phase !== "running") && { ...now, phase: "archived" },
  unarchived(now, { state }) {
    const next = now.phase === "archived" ? { ...now, phase: "paused" } : now;
    return next.phase === state && next;
  },
  deleted: (now) => now.phase !== "deleted" && { ...justStarted, phase: "deleted" },
};

export const workspaceStep = (now, event) => [rules[event.kind](now, event)].filter(Boolean);

/** Nothing follows a delete, a token never falls, and only a rewind takes words out of a file. */
export function isOutOfReach(now, event, others) {
  if (now.phase === "deleted") return !rules[event.kind](now, event);
  const wanted = event.kind === "added" ? { [event.file]: event.after } : (event.seen ?? {});
  const leadsThere = (files, file) => files && wanted[file].startsWith(files[file]);
  const isGone = (file) => !leadsThere(now, file) && !others().some(({ files }) => leadsThere(files, file));
  return wanted.token < now.token || ["log", "notes"].some((file) => wanted[file] !== undefined && isGone(file));
}

/** A name is free, or one workspace's. */
export function nameStep(holder, { kind, id }) {
  if (kind === "took") return holder === null ? [id] : [];
  if (kind === "freed") return holder === id ? [null] : [];
  return holder === null ? [] : [holder];
}
