import { execFileSync, spawnSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";
import { satisfies } from "../scripts/setup/node-version.js";

const root = fileURLToPath(new URL("..", import.meta.url));
const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const real = (program) => execFileSync("sh", ["-c", `command -v ${program}`], { encoding: "utf8" }).trim();
const needed = [
  "crun",
  "runc",
  "catatonit",
  "unshare",
  "nsenter",
  "git",
  "chromium",
  "curl",
  "setpriv",
  "script",
].concat("openssl", "newuidmap", "ssh", "sshd", "caddy", "skopeo", "umoci", "mmdebstrap", "git-lfs", "git-crypt");

/**
 * A fresh clone of a tiny project that has Coppice's set-up and npm scripts. Its PATH holds only Node, npm, a shell
 * and stand-ins, so the machine's own package manager is out of reach.
 */
function clone({ without = [], installer = "apt-get", sudo = true } = {}) {
  const top = mkdtempSync(join(tmpdir(), "coppice-setup-"));
  onTestFinished(() => rmSync(top, { recursive: true }));
  const [dir, bin, calls] = ["a clone", "bin", "calls"].map((name) => join(top, name));
  const write = (path, text, mode = 0o644) => {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text, { mode });
  };
  const standIn = (name, body = "") =>
    write(join(bin, name), `#!/bin/sh\necho "${name} $*" >>${calls}\n${body}`, 0o755);

  write(calls, "");
  for (const program of needed) if (!without.includes(program)) standIn(program);
  for (const program of ["npm", "sh"]) symlinkSync(real(program), join(bin, program));
  symlinkSync(process.execPath, join(bin, "node"));
  const links = without.map((program) => `${real("ln")} -s sh ${bin}/${program}`).join("; ");
  if (installer) standIn(installer, `[ "$1" = update ] || { ${links || ":"}; }`);
  if (sudo) standIn("sudo", 'exec "$@"');

  const env = { PATH: bin, HOME: top, npm_config_offline: "true", npm_config_update_notifier: "false" };
  const lockTool = (version) => {
    write(join(top, "package/package.json"), JSON.stringify({ name: "tool", version }));
    execFileSync("tar", ["-czf", join(dir, `tool-${version}.tgz`), "-C", top, "package"]);
    const { scripts, engines, bin, exports, type } = manifest;
    const devDependencies = { tool: `file:tool-${version}.tgz` };
    const locked = {
      "": { devDependencies },
      "node_modules/tool": { version, resolved: devDependencies.tool, dev: true },
    };
    write(
      join(dir, "package.json"),
      JSON.stringify({ name: "tiny", type, scripts, engines, bin, exports, devDependencies }),
    );
    write(join(dir, "package-lock.json"), JSON.stringify({ name: "tiny", lockfileVersion: 3, packages: locked }));
  };

  cpSync(join(root, "scripts"), join(dir, "scripts"), { recursive: true });
  write(join(dir, "src/cli/main.ts"), "console.log(JSON.stringify(process.argv.slice(2)));");
  write(join(dir, "web/main.tsx"), "");
  write(
    join(dir, "scripts/build.js"),
    `import { cpSync, readFileSync } from "node:fs";
     readFileSync("node_modules/tool/package.json");
     for (const to of ${JSON.stringify([manifest.bin.coppice, ...Object.values(manifest.exports["."])])}) {
       cpSync("src/cli/main.ts", to);
     }`,
  );
  lockTool("1.0.0");

  /** `typed` runs it on a terminal, with that input. */
  const run = (command, { as = "root", typed, env: more } = {}) => {
    const isRoot = process.getuid() === 0;
    // In a user namespace the files stay ours, while the process sees itself as root or as nobody.
    const become = isRoot === (as === "root") ? "" : `${real("unshare")} ${isRoot ? "-U" : "-Ur"} `;
    const [program, ...args] =
      typed === undefined
        ? ["/bin/sh", "-c", become + command]
        : [real("script"), "-qec", become + command, "/dev/null"];
    const { status, stdout, stderr } = spawnSync(program, args, {
      cwd: dir,
      env: { ...env, ...more },
      input: typed ?? "",
      encoding: "utf8",
    });
    return { status, stdout, said: stdout + stderr };
  };

  /** Packages and build as a finished set-up leaves them, without the time that npm takes. */
  const prepared = () => {
    write(join(dir, "node_modules/tool/package.json"), "{}");
    cpSync(join(dir, "package-lock.json"), join(dir, "node_modules/.package-lock.json"));
    return project;
  };

  const project = {
    dir,
    run,
    setUp: (options, flags = "") => run(`node scripts/setup.js ${flags}`, options),
    prepared,
    lockTool,
    standIn,
    calls: () => readFileSync(calls, "utf8").split("\n").filter(Boolean),
  };
  return project;
}

describe("packages and the build", { timeout: 60_000 }, () => {
  test("npm start in a fresh clone installs, builds and hands its arguments to serve, in production too", () => {
    const { status, stdout, said } = clone().run("npm start --silent -- --port 0", { env: { NODE_ENV: "production" } });
    expect(status, said).toBe(0);
    expect(JSON.parse(stdout)).toEqual(["serve", "--port", "0"]);
  });

  test("a second run does nothing, until the lock file changes", () => {
    const project = clone();
    expect(project.setUp().said).toContain("npm ci");
    expect(project.setUp()).toMatchObject({ status: 0, said: "" });
    project.lockTool("2.0.0");
    expect(project.setUp().status).toBe(0);
    expect(readFileSync(join(project.dir, "node_modules/tool/package.json"), "utf8")).toContain("2.0.0");
    expect(project.calls()).toEqual([]);
  });

  test("packages that were installed without the development ones are completed", () => {
    const project = clone();
    mkdirSync(join(project.dir, "node_modules"));
    writeFileSync(join(project.dir, "node_modules/.package-lock.json"), '{"packages":{}}');
    expect(project.setUp().status).toBe(0);
    expect(existsSync(join(project.dir, "node_modules/tool"))).toBe(true);
  });

  test("a changed source or a missing output is built again, and a changed test is not", () => {
    const project = clone().prepared();
    const path = (name) => join(project.dir, name);
    const later = new Date(Date.now() + 60_000);
    writeFileSync(path("src/cli/main.test.ts"), "");
    project.setUp();

    utimesSync(path("src/cli/main.test.ts"), later, later);
    expect(project.setUp().said).toBe("");

    rmSync(path("dist/sdk.mjs"));
    project.setUp();
    expect(existsSync(path("dist/sdk.mjs"))).toBe(true);

    writeFileSync(path("src/cli/main.ts"), "// changed");
    project.setUp();
    expect(readFileSync(path("dist/coppice.js"), "utf8")).toBe("// changed");
  });

  test("a failed build starts no server", () => {
    const project = clone().prepared();
    project.setUp();
    writeFileSync(join(project.dir, "scripts/build.js"), "process.exit(1)");
    expect(project.run("npm start --silent")).toMatchObject({
      status: 1,
      stdout: "",
      said: expect.stringContaining("The build failed"),
    });
  });
});

describe("programs", { timeout: 60_000 }, () => {
  const apt = "apt-get install -y --no-install-recommends";
  const lacking = (options) => clone({ without: ["git"], ...options }).prepared();

  test.each([
    ["apt-get", ["apt-get update", `${apt} util-linux git`]],
    ["dnf", ["dnf install -y util-linux git"]],
    ["pacman", ["pacman -S --needed --noconfirm util-linux git"]],
    ["zypper", ["zypper --non-interactive install --no-recommends util-linux git"]],
  ])("root gets just the missing ones from %s", (installer, calls) => {
    const project = lacking({ installer, without: ["unshare", "nsenter", "git"] });
    expect(project.setUp().status).toBe(0);
    expect(project.calls()).toEqual(calls);
  });

  test("runc is enough for the server, while the tests need both runtimes and a browser", () => {
    const project = lacking({ without: ["crun", "chromium"] });
    expect(project.setUp().status).toBe(0);
    expect(project.calls()).toEqual([]);
    expect(project.setUp({}, "--tests").status).toBe(0);
    expect(project.calls()).toContainEqual(expect.stringMatching(`^${apt} crun chromium(-headless-shell)?$`));
  });

  test("a normal user is asked, and then sudo installs them", () => {
    const project = lacking();
    const { status, said } = project.setUp({ as: "user", typed: "y\n" });
    expect(said).toContain("Run it now?");
    expect(status).toBe(0);
    expect(project.calls()).toContain(`sudo ${apt} git`);
  });

  test.each([
    ["says no", "n\n"],
    ["presses Ctrl-D", "\x04"],
    ["has no terminal", undefined],
  ])("a normal user who %s gets the command, and nothing is run", (_, typed) => {
    const project = lacking();
    const { status, said } = project.setUp({ as: "user", typed });
    expect(status).toBe(1);
    expect(said).toContain(`sudo apt-get update; sudo ${apt} git`);
    expect(project.calls()).toEqual([]);
  });

  test("--yes asks nothing", () => {
    const project = lacking();
    expect(project.setUp({ as: "user" }, "--yes").status).toBe(0);
    expect(project.calls()).toContain(`sudo ${apt} git`);
  });

  test("with no sudo, or no known package manager, the message says what to install", () => {
    expect(lacking({ sudo: false }).setUp({ as: "user" })).toMatchObject({
      status: 1,
      said: expect.stringMatching(/as root.*\n\n {2}apt-get update; apt-get install .* git/),
    });
    expect(lacking({ installer: "" }).setUp()).toMatchObject({
      status: 1,
      said: expect.stringContaining("missing: git"),
    });
  });

  test.each([
    ["fails", "exit 100", "apt-get failed"],
    ["brings nothing", "exit 0", "still not on PATH: git"],
  ])("an install that %s stops the set-up", (_, body, message) => {
    const project = lacking();
    project.standIn("apt-get", body);
    expect(project.setUp()).toMatchObject({ status: 1, said: expect.stringContaining(message) });
  });
});

describe("Node's version", () => {
  test("the supported versions are those of package.json", () => {
    const versions = ["18.20.4", "20.18.3", "20.19.0", "21.7.3", "22.11.0", "22.12.0", "24.0.0"];
    expect(versions.filter((version) => satisfies(version, manifest.engines.node))).toEqual([
      "20.19.0",
      "22.12.0",
      "24.0.0",
    ]);
  });

  test("another one is refused before anything is installed", () => {
    const project = clone({ without: ["git"] });
    writeFileSync(join(project.dir, "package.json"), JSON.stringify({ type: "module", engines: { node: ">=999.0" } }));
    expect(project.setUp()).toMatchObject({ status: 1, said: expect.stringContaining("needs >=999.0") });
    expect(project.calls()).toEqual([]);
  });
});
