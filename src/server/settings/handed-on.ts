import { basename } from "node:path";
import type { Environment } from "../../contract/settings.js";
import { parseAllowList } from "../../sandbox/egress/destination.js";
import type { Reader } from "./reader.js";

/** The settings that the machine and core take as variables. */
export function handedOn(read: Reader): Environment {
  const runtime = read.text("COPPICE_RUNTIME");
  if (runtime && !/^(crun|runc)$/.test(basename(runtime))) {
    throw read.misfit("COPPICE_RUNTIME", "crun or runc, or to the path of one");
  }
  const allowed = read.list("COPPICE_EGRESS_ALLOW").join();
  try {
    parseAllowList(allowed);
  } catch (error) {
    throw new Error(
      (error as Error).message.replace("COPPICE_EGRESS_ALLOW", () => read.source("COPPICE_EGRESS_ALLOW")),
    );
  }
  const ms = (name: string) => read.number(name, 0, 1, 86_400_000);
  const all = {
    COPPICE_RUNTIME: runtime?.includes("/") ? read.path("COPPICE_RUNTIME") : runtime,
    COPPICE_EGRESS_ALLOW: allowed,
    COPPICE_FLEET: read.text("COPPICE_FLEET"),
    COPPICE_EXTERNAL_ANSWER_MS: ms("COPPICE_EXTERNAL_ANSWER_MS"),
    COPPICE_EXTERNAL_CHECK_MS: ms("COPPICE_EXTERNAL_CHECK_MS"),
  };
  return Object.fromEntries(Object.entries(all).flatMap(([name, value]) => (value ? [[name, String(value)]] : [])));
}
