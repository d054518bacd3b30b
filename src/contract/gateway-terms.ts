/** Why a socket was parted from a kept shell that lives on: another has attached, or it read nothing for too long. */
export const detachCodes = { taken: 4000, stalled: 4001 };

/** In a call's `_meta`: the workspace whose feed is to show a call that has no `environment`. */
export const workspaceMeta = "coppice/workspace";
