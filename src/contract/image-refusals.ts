/** Entries of the catalogue in errors.ts. */
export const imageRefusals = {
  invalid_image: { status: 400, remedy: "Write it as Docker does: node:22, or ghcr.io/team/app:1.4." },
  image_not_found: { status: 404, remedy: "`coppice image list` shows the images, and `coppice image pull` gets one." },
  image_tools_missing: {
    status: 409,
    remedy: "On the server's machine, run `coppice image install-tools`, or install the packages skopeo and umoci.",
  },
  registry_refused: {
    status: 422,
    remedy: "Check the name and the tag. For a private image, run `docker login REGISTRY`, and pull with the CLI.",
  },
  registry_unreachable: { status: 502, remedy: "Nothing was stored. Check the registry's address, and pull again." },
  image_damaged: { status: 422, remedy: "Nothing was stored. Fetch or save the image again, or push it anew." },
  image_wrong_platform: { status: 422, remedy: "Use a tag that has this platform, or build the image for it." },
  image_too_large: { status: 413, remedy: "Nothing was stored. Use a smaller image." },
  image_limit: { status: 429, remedy: "Wait for a pull to end, or remove an image." },
  program_missing: {
    status: 409,
    remedy:
      "Commands still run. Install it as root with the image's package manager, or for the host image on the server's machine.",
  },

  template_not_found: { status: 404, remedy: "`coppice template list` shows the names." },
  template_exists: { status: 409, remedy: "Choose another name, or replace the template." },
  template_holds_secret: {
    status: 409,
    remedy: "Nothing was changed. Remove the value from the workspace and save the template again, or use `--force`.",
  },

  invalid_devcontainer: { status: 400, remedy: "Correct the file, or create the workspace without its dev container." },
  setup_failed: {
    status: 422,
    remedy: "The workspace is kept. Mend the cause, and run its set-up again with `coppice setup NAME`.",
  },
  setup_too_late: { status: 409, remedy: "Create another workspace from the code." },
} as const;

export const imageLimits = {
  /** For each account. */
  images: 1000,
  pullsAtOnce: 4,
  templates: 1000,
  cachedSetups: 20,
  /** Of an image's layers and files together, while it is unpacked. */
  bytes: 128 * 2 ** 30,
  /** For each step of a pull, and each command of a set-up. */
  stepMs: 3600_000,
  devcontainerBytes: 256 * 1024,
  /** Of all that its variables stand for: a small file could name a long one thousands of times. */
  substitutedLength: 2 ** 20,
} as const;
