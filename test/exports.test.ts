import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { call } from "./support/rest.js";
import { eventually, inEachMode, inMode, sh, startServer } from "./support/server.js";

const oddFiles = `mkdir /t; cd /t; mkdir -p empty sticky .wh.dir "$(printf 'x\\377\\n y')" $(seq -s / 100 220)
  echo text >plain; ln plain sticky/same; ln -s ../nowhere dangling; ln -s $(seq -s / 300) long; mkfifo pipe
  echo own >.wh.plain; touch .wh..wh..opq .wh.dir/in "$(printf 'x\\377\\n y/-\\376')" 'größe=1' $(printf %0255d 7)
  head -c 700001 /dev/urandom >random; chmod 1777 sticky; chmod 0 random; chmod 2750 empty
  truncate -s 1T holes; echo middle | dd of=holes bs=1M seek=5 conv=notrunc status=none; truncate -s 1M hole
  touch -d '1960-01-01 00:00:00.25' plain; touch -h -d '2001-02-03 04:05:06.123456789' dangling .wh.dir
  rm /etc/hostname; rmdir /mnt; mv /etc/pam.d /t/moved; rm -r /etc/apt; mkdir /etc/apt; echo tool >/usr/local/bin/tool`;
// The image's files have more links than a guest sees, since test homes share them.
const look = `cd /t; find . -path '*/moved/*' -printf '%p %y %m %s %T@\\n' -o ! -type d -printf '%p %y %m %s %n %T@ %l\\n' -o -printf '%p %m %T@\\n' | LC_ALL=C sort | cat -v
  cat plain .wh.plain moved/* random hole | cksum; head -c 6M holes | cksum; test $(du -k holes | cut -f1) -lt 100
  ls -A / /etc /etc/apt; cat /usr/local/bin/tool`;

const move = async (from, workspace, to, name) =>
  to.client.exports.import(await from.client.exports.export(workspace.name), { name });

inEachMode("exports", (as) => {
  let server;
  beforeAll(async () => {
    server = await startServer({ as });
  });
  afterAll(() => server.close());

  test("odd files and changes to the image survive, from a running, a paused and an archived workspace", async () => {
    const app = await server.client.create();
    await sh(app, `${oddFiles}; sleep 300 >/dev/null 2>&1 &`);
    const expected = await sh(app, look);
    for (const [state, reach] of Object.entries({
      running() {},
      paused: () => app.pause(),
      archived: () => app.archive(),
    })) {
      await reach();
      expect(await sh(await move(server, app, server, state), look)).toBe(expected);
      expect((await app.status()).state).toBe(state);
    }
  });

  test("the CLI saves a file that tar can read, and brings back its name and services", async () => {
    const app = await server.client.create({ name: "app" });
    await sh(app, "echo kept >/note; truncate -s 9M /note; rm /etc/hostname");
    const service = {
      name: "web",
      port: 8000,
      argv: ["sh", "-c", "echo $WORD >/dev/shm/said; sleep 300"],
      env: { WORD: "hi" },
    };
    expect((await call(server, "POST", "/workspaces/app/services", service)).status).toBeLessThan(300);
    expect((await server.cli(["export", "app"])).stdout).toMatch(/^Exported app to app.coppice/);
    expect(statSync(join(server.dir, "app.coppice")).mode & 0o777).toBe(0o600);

    mkdirSync(join(server.dir, "out"));
    const unpack =
      "tail -n +3 app.coppice | head -c -72 | tar -xzC out; ls -A out/etc; head -n 1 out/note; wc -c <out/note";
    expect(execFileSync("sh", ["-ec", unpack], { cwd: server.dir, encoding: "utf8" })).toBe(
      ".wh.hostname\nkept\n9437184\n",
    );

    expect((await server.cli(["import", "app.coppice"])).stderr).toContain("name_taken");
    await app.delete();
    expect(await server.cli(["import", "app.coppice"])).toMatchObject({ code: 0, stdout: "app\n" });
    const back = server.client.workspace("app");
    await eventually(async () => expect(await sh(back, "head -n 1 /note; cat /dev/shm/said")).toBe("kept\nhi"));
    expect((await back.snapshots()).map(({ cause }) => cause)).toEqual(["import"]);

    const input = await buffer(server.spawn(["export", "app", "-"]).stdout);
    expect(await server.cli(["import", "-", "piped"], { input })).toMatchObject({ code: 0, stdout: "piped\n" });
    expect((await server.cli(["import", "missing"])).stderr).toContain("Cannot read missing (ENOENT");
    expect((await server.cli(["export", "app", "no/dir"])).stderr).toContain("Cannot write no/dir (ENOENT");
  });

  test("a workspace that was kept from the network still is after an import", async () => {
    const network = { mode: "allowlist", hosts: ["api.test"], registries: false };
    const copy = await move(server, await server.client.create({ network }), server, "confined");
    expect((await copy.network.status()).policy).toEqual(network);
  });

  test("an export that fails half way is an error, and leaves the earlier file as it was", async () => {
    const app = await server.client.create({ name: "deep" });
    await sh(
      app,
      `node -e 'for (let i = 0; i < 30; i++) { fs.mkdirSync("d".repeat(200)); process.chdir("d".repeat(200)) }'`,
    );
    writeFileSync(join(server.dir, "deep.coppice"), "earlier");
    expect(await server.cli(["export", "deep"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("broke off"),
    });
    expect(readFileSync(join(server.dir, "deep.coppice"), "utf8")).toBe("earlier");
    expect(readdirSync(server.dir).filter((name) => name.startsWith(".coppice-"))).toEqual([]);
    expect(server.log).toContain("ENAMETOOLONG");
  });

  test("an export that is given up holds on to no layer", async () => {
    const layers = () => readdirSync(join(server.home, "disk/layers"));
    const before = layers();
    const app = await server.client.create();
    await sh(app, "head -c 40M /dev/urandom >/large");
    for await (const _ of await server.client.exports.export(app.name)) break;
    await app.delete();
    await eventually(async () => {
      await (await server.client.create()).delete();
      expect(before).toEqual(expect.arrayContaining(layers()));
    });
  });
});

inMode("root", "exports between homes", () => {
  test("a workspace moves from a root server to a normal user's, and back", async () => {
    const [root, user] = await Promise.all([
      startServer({ as: "root" }),
      startServer({ as: "user", homeName: "hëim" }),
    ]);
    try {
      const app = await root.client.create();
      await sh(
        app,
        `${oddFiles}; echo x >/owned; chown 12:34 /owned; chmod 4755 /owned; mv /usr/share/base-files /usr/moved`,
      );
      await app.pause();
      await sh(app, "mv /t/moved /t/again; mkdir /t/new; mv /t/again /t/new/moved; ln -s new/moved /t/moved");
      const all = `${look}; cat /usr/moved/motd; test ! -e /usr/share/base-files`;
      const expected = await sh(app, all);
      const owner = "stat -c '%u:%g %a' /owned";
      expect(await sh(await move(root, app, root, "copy"), owner)).toBe("12:34 4755");

      await expect(move(root, app, user)).rejects.toThrow(/^owners_unavailable: "\/owned" belongs to 12:34/);
      expect(await user.client.list()).toEqual([]);
      const input = await buffer(await root.client.exports.export(app.name));
      expect((await user.cli(["import", "-", "--drop-owners"], { input })).code).toBe(0);
      const there = user.client.workspace(app.name);
      await move(root, await root.client.create(), user, "never-started");
      expect([await sh(there, all), await sh(there, owner)]).toEqual([expected, "0:0 755"]);
      expect(await sh(await move(user, there, root, "back"), all)).toBe(expected);
    } finally {
      await Promise.all([root.close(), user.close()]);
    }
  });
});
