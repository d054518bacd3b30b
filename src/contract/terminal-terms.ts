/** Why a socket was parted from a kept shell that lives on: another has attached, or it read nothing for too long. */
export const detachCodes = { taken: 4000, stalled: 4001 };
