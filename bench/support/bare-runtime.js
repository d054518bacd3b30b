// The floor: the container that Coppice makes, with no Coppice. It runs in a mount namespace of its own, and answers
// each message with the milliseconds that the measure of that name took.
import { execFile, execFileSync } from "node:child_process";
import { existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import { build } from "esbuild";
import { timed } from "./timing.js";

const contents = 'export * from "./src/sandbox/guests/oci.ts"; export * from "./src/sandbox/programs.ts"';
const stdin = { contents, resolveDir: process.cwd() };
const { outputFiles } = await build({ stdin, bundle: true, format: "esm", platform: "node", write: false });
const { containerSpec, findPrograms } = await import(`data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`);
const programs = findPrograms({ PATH: process.env.PATH, COPPICE_RUNTIME: "crun" });
const spec = containerSpec({ mode: "user", firstId: 0, idCount: 1 }, programs, []);

process.chdir(process.argv[2]);
for (const dir of ["usr", "proc", "dev", "sys"]) mkdirSync(`image/${dir}`, { recursive: true });
for (const name of ["bin", "lib", "lib64"]) symlinkSync(`usr/${name}`, `image/${name}`);
mkdirSync("state");
execFileSync("mount", ["-t", "tmpfs", "tmpfs", "state"]);
if (existsSync("/sys/fs/cgroup/unified")) execFileSync("mount", ["-t", "tmpfs", "tmpfs", "/sys/fs/cgroup/unified"]);

const run = promisify(execFile);
const crun = ["--cgroup-manager=disabled", `--root=${process.cwd()}/state`];
const boot = `
  began=$EPOCHREALTIME
  mount -t overlay overlay -o lowerdir=../image,upperdir=u1,workdir=w1,userxattr rootfs
  mount -t overlay overlay -o lowerdir=/usr,upperdir=u2,workdir=w2,userxattr rootfs/usr
  "$@" run --detach "$0" > >(exec cat >/dev/null 2>&1) 2>&1
  read -r said < <(exec "$@" exec "$0" /bin/echo hi)
  printf '%s\\n' "$said" "$began $EPOCHREALTIME"
  wait $!
  umount --lazy rootfs`;

let count = 0;
const remove = () => count > 0 && run(programs.runtime, [...crun, "delete", "--force", `c${count}`]);
const measures = {
  async boot() {
    await remove();
    const name = `c${++count}`;
    for (const dir of ["rootfs", "u1", "w1", "u2", "w2"]) mkdirSync(`${name}/${dir}`, { recursive: true });
    writeFileSync(`${name}/config.json`, JSON.stringify(spec));
    const options = { cwd: name, env: { PATH: process.env.PATH } };
    const { stdout } = await run("bash", ["-ec", boot, name, programs.runtime, ...crun], options);
    const [, began, ended] = /^hi\n(\S+) (\S+)/.exec(stdout);
    return (ended - began) * 1000;
  },
  exec: () => timed(() => run(programs.runtime, [...crun, "exec", `c${count}`, "/bin/true"])),
};

process.on("message", async (name) => process.send(await measures[name]())).on("disconnect", remove);
process.send("ready");
