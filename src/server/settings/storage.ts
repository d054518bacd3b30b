import type { Reader } from "./reader.js";

const shortestPassword = 12;

/** Where the rows and the backups go. */
export function storageSettings(read: Reader) {
  const url = (name: string, fits: (url: URL) => boolean, wanted: string) => {
    const text = read.text(name);
    if (text && !(URL.canParse(text) && fits(new URL(text)))) throw read.misfit(name, wanted);
    return text;
  };
  const databaseUrl = url(
    "COPPICE_DATABASE_URL",
    ({ protocol }) => /^postgres(ql)?:$/.test(protocol),
    "a URL such as postgres://USER:PASSWORD@HOST/DATABASE, with special characters percent-encoded",
  );
  const blobUrl = url(
    "COPPICE_BLOB_URL",
    ({ protocol, host, username, searchParams }) =>
      protocol === "file:"
        ? host === ""
        : protocol === "s3:" &&
          host !== "" &&
          !username &&
          [...searchParams.keys()].every((key) => /^(endpoint|region)$/.test(key)),
    "s3://BUCKET/PREFIX, with ?endpoint=URL&region=NAME where needed and no key in it, or to file:///DIRECTORY",
  );
  const password = read.text("COPPICE_BACKUP_PASSWORD") ?? "";
  // A fleet has the storage for its layers, and makes backups only if it is given a password.
  const backsUp = blobUrl && (password !== "" || !read.text("COPPICE_FLEET"));
  if (backsUp && password.length < shortestPassword) {
    throw new Error(
      `${read.source("COPPICE_BLOB_URL")} is set, and a backup holds the home's keys. Set COPPICE_BACKUP_PASSWORD to ${shortestPassword} characters or more, and keep it elsewhere too.`,
    );
  }
  const everyMs = 1000 * read.number("COPPICE_BACKUP_SECS", 3600, 0, 7 * 24 * 3600);
  const kept = read.number("COPPICE_BACKUPS_KEPT", 24, 1, 1000);
  return { databaseUrl, blobUrl, backups: backsUp ? { blobUrl, password, everyMs, kept } : undefined };
}
