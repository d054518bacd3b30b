import { accessSync, constants } from "node:fs";
import { basename, join } from "node:path";

export interface Programs {
  runtime: string;
  init: string;
  unshare: string;
  nsenter: string;
  setpriv: string;
}

const systemPath = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

export function findProgram(name: string, path: string | undefined, more: string[] = []): string | undefined {
  const dirs = [...(path ?? "").split(":").filter((dir) => dir.startsWith("/")), ...systemPath, ...more];
  return (name.startsWith("/") ? [name] : dirs.map((dir) => join(dir, name))).find((file) => {
    try {
      accessSync(file, constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}

/** @throws naming the first program that is missing, and its package. */
export function findPrograms({ PATH, COPPICE_RUNTIME }: NodeJS.ProcessEnv): Programs {
  const need = (file: string | undefined, what: string, from: string) => {
    if (file) return file;
    throw new Error(`${what} is not installed. Install the package ${from}, as in: sudo apt-get install ${from}`);
  };
  if (COPPICE_RUNTIME && !/^(crun|runc)$/.test(basename(COPPICE_RUNTIME))) {
    throw new Error(`COPPICE_RUNTIME is "${COPPICE_RUNTIME}". Set it to crun or runc, or to the path of one.`);
  }
  const setpriv = need(findProgram("setpriv", ""), "setpriv", "util-linux");
  return {
    setpriv,
    runtime: COPPICE_RUNTIME
      ? need(findProgram(COPPICE_RUNTIME, PATH), COPPICE_RUNTIME, basename(COPPICE_RUNTIME))
      : need(findProgram("crun", PATH) ?? findProgram("runc", PATH), "A container runtime (crun or runc)", "crun"),
    init: need(
      findProgram("catatonit", PATH, ["/usr/libexec/podman", "/usr/libexec/catatonit"]),
      "catatonit",
      "catatonit",
    ),
    unshare: need(findProgram("unshare", PATH), "unshare", "util-linux"),
    nsenter: need(findProgram("nsenter", PATH), "nsenter", "util-linux"),
  };
}
