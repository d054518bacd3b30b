import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { cannotRun, eventually, inMode } from "../support/server.js";
import { installed, run } from "./installed.js";
import { bootSystemd, canBootSystemd } from "./systemd-machine.js";

const unit = "/etc/systemd/system/coppice.service";
const coppice = join(installed.bin, "coppice");

// These tell one story, in order.
inMode("root", "the service", () => {
  if (!canBootSystemd) return cannotRun("systemd or cgroup v2 is missing");
  let machine;
  const root = (script) => machine.ok("root", script);
  const dev = (script) => machine.ok("dev", script);
  const install = async (node = installed.node22) => JSON.parse(await root(`${node} ${coppice} install --json`));
  const refusal = async (who, script) => JSON.parse((await machine.sh(who, `${script} --json`)).stdout);
  const pid = () => root("systemctl show --value -p MainPID coppice");

  beforeAll(async () => {
    machine = await bootSystemd(`${installed.bin}:${dirname(process.execPath)}:/usr/sbin:/usr/bin`);
  });
  afterAll(() => machine.close());

  test("install says what is in its way, and changes nothing", async () => {
    const withoutSystemd = "unshare --mount sh -c 'mount -t tmpfs none /run; exec \"$@\"' sh coppice install";
    expect(await refusal("root", withoutSystemd)).toMatchObject({ error: "systemd_required" });
    expect(await refusal("dev", "coppice install")).toMatchObject({ error: "root_required" });
    expect(await refusal("root", `echo '[Unit]' >${unit}; coppice install`)).toMatchObject({ error: "foreign_unit" });
    expect(await root(`cat ${unit}; rm ${unit}`)).toBe("[Unit]");
    const usersOwn = "install -d -o dev /opt/coppice; coppice install";
    expect(await refusal("root", usersOwn)).toMatchObject({ error: "unsafe_path" });
    const clientOnly = `rmdir /opt/coppice; ${installed.project}/node_modules/.bin/coppice install`;
    expect((await refusal("root", clientOnly)).detail).toContain("native module koffi");
    expect(await root("find /opt /etc/systemd/system /home/dev -type f")).toBe("");
  });

  test("a server that cannot start is reported in its own words", async () => {
    const holder = "node -e 'net.createServer().listen(7420, `127.0.0.1`, () => console.log(process.pid))'";
    const held = await root(`(${holder} 2>/dev/null &) | head -1`);
    const { error, detail } = await refusal("root", `${installed.node22} ${coppice} install`);
    await root(`kill ${held}`);
    expect(error).toBe("service_failed");
    expect(detail).toContain("7420");
  });

  test("install starts it from files that only root can change, and logs the user in", async () => {
    expect(await install()).toMatchObject({ url: "http://127.0.0.1:7420", user: "dev", logged_in: true });
    const properties = await root("systemctl show -p Delegate -p KillMode -p UnitFileState coppice");
    expect(properties.split("\n").sort()).toEqual(["Delegate=yes", "KillMode=process", "UnitFileState=enabled"]);
    expect(await root(`cat /proc/${await pid()}/maps`)).not.toContain(process.env.COPPICE_TEST_PACKAGE);
    expect(await root("find /opt ! -user root -o -perm /022 -o -type l")).toBe("");
    expect(await root("stat -c '%u %a' /home/dev/.coppice /home/dev/.coppice/*")).toBe("61235 700\n61235 600");

    await dev("coppice create app; coppice run app -- sh -ec 'echo kept >file; chown daemon file'");
    expect(await dev("coppice run app -- node -v")).toBe((await run(installed.node22, ["-v"])).stdout.trim());
  });

  test("a second install leaves the server and the login as they are", async () => {
    const state = async () => [await pid(), await dev("cat ~/.coppice/login.json")];
    const before = await state();
    expect(await install()).toMatchObject({ changed: false, logged_in: true });
    expect(await state()).toEqual(before);
  });

  test("a job runs on through an upgrade and a crash", async () => {
    const job = await dev("coppice run app --detach -- sh -c 'until [ -e go ]; do sleep 0.1; done; echo done'");
    const first = await pid();
    await root("echo '// An older release' >>/opt/coppice/program/dist/coppice.js");
    expect(await install()).toMatchObject({ changed: true, logged_in: true });
    expect(await pid()).not.toBe(first);

    await root(`kill -KILL ${await pid()}`);
    await eventually(() => dev("coppice run app -- touch go"));
    expect(await dev(`coppice jobs app ${job}`)).toBe("done");
  });

  test("uninstall ends the workspaces of a stopped service too, and leaves only the data", async () => {
    await root("systemctl stop coppice");
    const removed = JSON.parse(await root("coppice uninstall --json"));
    expect(removed).toMatchObject({ removed: true, paused: 1, logged_out: true });
    expect(await root("find /opt /etc/systemd/system /home/dev -name '*coppice*' ! -name .coppice -o -type f")).toBe(
      "",
    );
    await eventually(() => root("test ! -e /sys/fs/cgroup/system.slice/coppice.service"));
    expect(JSON.parse(await root("coppice uninstall --json"))).toMatchObject({ removed: false });
  });

  test("the next install has the data, and leaves a login to another server alone", async () => {
    const elsewhere = '{"url":"https://team.example","token":"theirs"}';
    await dev(`echo '${elsewhere}' >~/.coppice/login.json`);
    expect(await install(process.execPath)).toMatchObject({ changed: true, logged_in: false });
    expect(await dev("cat ~/.coppice/login.json")).toBe(elsewhere);
    expect(await root("COPPICE_HOME=/var/lib/coppice coppice run app -- cat file")).toBe("kept");
  });
});
