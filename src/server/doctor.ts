import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { release } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import type { Environment } from "../contract/settings.js";
import { whyOneId } from "../sandbox/keeper.js";
import { guestIds, layoutOf } from "../sandbox/layout.js";
import { allLimitations, type Limitation, oneUser, proxyOnly, withoutCgroups } from "../sandbox/limitations.js";
import { recordedProcess } from "../sandbox/linux/process-id.js";
import { findProgram, findPrograms } from "../sandbox/programs.js";
import { runProgram } from "../sandbox/run-program.js";
import { mappedIds } from "../sandbox/subordinate-ids.js";
import { Coppice } from "../sdk/coppice.js";
import { checkFormat, makeHome, requireDatabase } from "./home.js";
import { idsToMap } from "./home-ids.js";
import { checkSettings } from "./launch.js";
import { loadSettings } from "./settings/settings.js";
import { strayAuthority } from "./stray-authority.js";

export interface Finding {
  name: string;
  status: "ok" | "limited" | "failed";
  detail: string;
  cure?: string;
}

/** What this machine can do. It stops at the first failure, since later checks would only repeat it. */
export async function examine(): Promise<Finding[]> {
  const { env } = process;
  const stray = strayAuthority();
  const findings: Finding[] = stray ? [{ name: "certificates", status: "failed", ...stray }] : [];
  const mode = process.geteuid?.() === 0 ? "root" : "user";
  const checks: Record<string, () => string | Promise<string>> = {
    kernel() {
      const [major = 0, minor = 0] = release().split(".").map(Number);
      if (process.platform === "linux" && major * 1000 + minor >= 5014) return `Linux ${release()}`;
      throw new Error(`The server needs Linux 5.14 or later; this is ${process.platform} ${release()}.`);
    },
    async settings() {
      const { config, cautions } = await checkSettings({});
      return [config ?? "There is no config file.", ...cautions].join("\n");
    },
    programs: async () => Object.values(findPrograms((await loadSettings(env)).environment)).join(", "),
    home() {
      const home = makeHome(env);
      idsToMap(home, checkFormat(home, mode));
      requireDatabase(home);
      return `${home.dir}, for ${mode === "root" ? "root" : "a normal user"}`;
    },
    async workspace() {
      const home = makeHome(env).dir;
      const { limited, cgroups } = await trial(home, (await loadSettings(env)).environment);
      if (mode === "user") findings.push(usersFinding(home, limited));
      const possible = [1, guestIds].flatMap((idCount) => allLimitations({ mode, idCount, userxattr: true }));
      const limits = limited.flatMap(
        (said) => [...possible, proxyOnly, ...cgroups].find(({ detail }) => detail === said) ?? [],
      );
      findings.push(...limits.map((limit) => ({ ...limit, status: "limited" as const })));
      return "A trial workspace started, wrote a file, was forked, and the fork had the file.";
    },
  };
  // Settings that do not load are their own check's to report.
  const settings = await loadSettings(env).catch(() => undefined);
  const ofFleet = settings?.fleet && (await import("./fleet/checks.js")).fleetChecks(settings, settings.fleet);
  for (const [name, check] of Object.entries(ofFleet ?? checks)) {
    const place = findings.length;
    try {
      const detail = await check();
      findings.splice(place, 0, { name, status: "ok", detail });
    } catch (error) {
      return [...findings, { name, status: "failed", detail: (error as Error).message }];
    }
  }
  if (ofFleet) return findings;
  if (!findProgram("git", "")) {
    findings.push({
      name: "git",
      status: "limited",
      detail: "Workspaces have no git.",
      cure: "Install the package git.",
    });
  }
  if (!["skopeo", "umoci"].every((name) => findProgram(name, ""))) {
    const detail = "OCI images cannot be pulled or imported without skopeo and umoci.";
    findings.push({ name: "images", status: "limited", detail, cure: "Run `coppice image install-tools`." });
  }
  return findings;
}

/** The trial had a new keeper. The real home's may be older than the user's subordinate ids. */
function usersFinding(home: string, limited: string[]): Finding {
  const layout = layoutOf(home, "user");
  const keeper = recordedProcess(layout.keeperFile);
  const inTrial = limited.find((said) => said.startsWith(oneUser))?.slice(oneUser.length + 1);
  const cure = inTrial ?? (keeper && !mappedIds(keeper.pid) ? whyOneId(layout) : undefined);
  return cure
    ? { name: "users", status: "limited", detail: oneUser, cure }
    : { name: "users", status: "ok", detail: "Subordinate ids are in use: workspaces have users 0 to 65535." };
}

/** What would put the trial on the real server's addresses, or over its files, or hold it to a plan. */
const notForTrial =
  /^COPPICE_(CONFIG|DATABASE_URL|BLOB_URL|HOST|LOCAL_PORT|MCP_LISTEN|TLS_\w+|DISCOVERY_FILE|SECRETS_KEY_FILE|DRAIN_SECS|DEFAULT_(WORKSPACES|RUNNING|COMMANDS|DISK|CREDITS))$/;

/** Runs a real server on a scratch home inside the real one. Resolves to its limitations. */
async function trial(realHome: string, env: Environment): Promise<{ limited: string[]; cgroups: Limitation[] }> {
  const COPPICE_HOME = mkdtempSync(join(realHome, "doctor-"));
  const server = spawn(process.execPath, [process.argv[1] ?? "", "serve", "--port", "0"], {
    env: { ...Object.fromEntries(Object.entries(env).filter(([name]) => !notForTrial.test(name))), COPPICE_HOME },
  });
  const said = text(server.stderr);
  const ended = once(server, "exit");
  const coppice = new Coppice({ env: { COPPICE_HOME } });
  try {
    const started = await Promise.race([once(createInterface(server.stdout), "line"), ended.then(() => false)]);
    if (!started)
      throw new Error(
        (await said)
          .replaceAll(COPPICE_HOME, realHome)
          .replace(/^coppice: /, "")
          .trim(),
      );
    const workspace = await coppice.create();
    const wrote = await workspace.run(["sh", "-c", "echo trial >file"]);
    const read = await (await workspace.fork()).run(["cat", "file"]);
    if (read.stdout !== "trial\n") throw new Error(`Commands fail in a workspace: ${wrote.stderr}${read.stderr}`);
    const routes = await workspace.run(["cat", "/proc/net/route"]);
    const hasDefaultRoute = /^lo\t0{8}\t/m.test(routes.stdout);
    return {
      limited: [...(await coppice.info()).limitations, ...(hasDefaultRoute ? [] : [proxyOnly.detail])],
      cgroups: withoutCgroups((await coppice.plans.get()).not_enforced),
    };
  } finally {
    await coppice.stopServer().catch(() => server.kill());
    await ended;
    // Only the trial's root has written, so its files are this user's own even with subordinate ids.
    await runProgram("rm", ["-rf", "--", COPPICE_HOME]);
  }
}
