/** Entries of the catalogue in errors.ts. */
export const exportRefusals = {
  not_an_export: { status: 400, remedy: "Give a file that `coppice export` wrote, as it wrote it." },
  export_damaged: {
    status: 400,
    remedy: "Nothing was imported. Copy the file again, as binary, or export the workspace again.",
  },
  export_too_new: { status: 400, remedy: "Upgrade Coppice on this server, then import the file again." },
  owners_unavailable: {
    status: 409,
    remedy:
      "Give the server's user subordinate ids (`coppice doctor` says how), and try again. " +
      "Or agree that root gets every file, for good: add --drop-owners, or `drop_owners` in a request.",
  },
} as const;

export const exportMediaType = "application/vnd.coppice.export";
