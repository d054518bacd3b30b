const MiB = 1024 * 1024;

export const fileLimits = {
  /** In base64 this is 5 MiB, which is the most that models' APIs take. */
  imageBytes: 3.75 * MiB,
  pageBytes: MiB,
  pageLines: 10_000,
  editBytes: 16 * MiB,
  replacements: 100_000,
  searchResults: 10_000,
  searchLineLength: 300,
  /** For one read, listing or search. Transfers take as long as they take. */
  lookMs: 45_000,
} as const;

const copyIt = "Download it (`coppice cp NAME:PATH .`), or work on it with a command.";

/** Entries of the catalogue in errors.ts. */
export const fileRefusals = {
  file_not_found: {
    status: 404,
    remedy: "Check the path. A relative one starts in $HOME/work if that exists, or else in $HOME.",
  },
  is_a_directory: { status: 409, remedy: "Give the path of a file." },
  not_a_directory: { status: 409, remedy: "A file is where a directory is needed. Move it, or give another path." },
  not_a_regular_file: { status: 409, remedy: "Use a command for a FIFO, a socket or a device." },
  invalid_path: { status: 400, remedy: "Check the path, and the symlinks on it." },
  file_not_permitted: { status: 403, remedy: "Use a path that the workspace's user may use, such as one in $HOME." },
  file_read_only: { status: 403, remedy: "Write somewhere else, such as in $HOME." },
  file_not_text: { status: 415, remedy: copyIt },
  file_too_large: { status: 413, remedy: copyIt },
  file_changed: { status: 409, remedy: "The edit was not made. Read the file again, and repeat it." },
  file_operation_failed: { status: 409, remedy: "Look at the path with a command, then try again." },
  file_timeout: { status: 504, remedy: "Narrow the request, or use a command, which may take longer." },
  edit_text_missing: {
    status: 409,
    remedy: "Nothing was changed. Read the file, and give its text exactly, without line numbers.",
  },
  edit_text_ambiguous: {
    status: 409,
    remedy: "Nothing was changed. Give more of the text around one place, or set replace_all.",
  },
  invalid_pattern: { status: 400, remedy: "Give a Perl-compatible regular expression, or set literal." },
  invalid_archive: { status: 400, remedy: "Nothing was changed. Send a whole, uncompressed tar archive." },
} as const;
