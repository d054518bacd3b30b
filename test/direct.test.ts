import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { findProgram } from "../src/sandbox/programs.js";
import { startServerWithHosts } from "./support/outside.js";
import { cannotRun, eventually, freshHome, inEachMode, sh } from "./support/server.js";

const prelude = `
  const [net, dns, dgram, http] = ["net", "dns/promises", "dgram", "http"].map(require);
  const { once } = require("events");
  const code = (error) => error.cause?.code ?? error.code;
  const get = (url) => fetch(url).then((response) => response.text(), code);
  const greeting = (host, port) => {
    const socket = net.connect(port, host);
    return once(socket, "data").then(([data]) => String(data).trim(), code).finally(() => socket.destroy());
  };
  const datagram = (type, host, port) => new Promise((done) => dgram.createSocket(type).send("x", port, host, (e) => done(e?.code)));`;

/** The value of an expression in a guest's Node. A list's promises are awaited. */
async function inNode(workspace, list) {
  const script = `${prelude} (async () => { console.log(JSON.stringify(await Promise.all(${list}))); process.exit() })()`;
  // Nothing here speaks TLS, and with extra certificates Node takes three times as long to start.
  const { stdout, stderr } = await workspace.run(["env", "-u", "NODE_EXTRA_CA_CERTS", "node", "-e", script]);
  expect(stderr).toBe("");
  return JSON.parse(stdout);
}

for (const runtime of ["crun", "runc"]) {
  inEachMode(`programs that ignore the proxy, under ${runtime}`, (as, testOnce) => {
    if (!findProgram(runtime, process.env.PATH)) return cannotRun(`${runtime} is not installed`);
    // The runtime makes the namespace, and sets its capabilities and lowest port. The rest is the server's doing.
    const underOneRuntime = (declare) => (runtime === "crun" ? declare : () => {});
    let server;
    let app;
    beforeAll(async () => {
      server = await startServerWithHosts({ as, env: { COPPICE_RUNTIME: runtime } });
      app = await server.client.create();
    });
    afterAll(() => server.close());

    test("connect by name and by address, from the first command", async () => {
      expect(await sh(app, "bash -c 'head -1 </dev/tcp/one.test/5432'")).toBe("203.0.113.1:5432");
      if (findProgram("ssh", "")) {
        expect(await sh(app, "ssh -v -o BatchMode=yes -p 80 two.test 2>&1 | grep banner")).toContain("400 Bad Request");
      }
      expect(
        await inNode(
          app,
          `[get("http://one.test"), get("http://TWO.test."), get("http://203.0.113.2"),
            greeting("::ffff:203.0.113.1", 5432), greeting("two.test", 61128)]`,
        ),
      ).toEqual([
        "203.0.113.1 one.test",
        "203.0.113.2 two.test.",
        "203.0.113.2 203.0.113.2",
        "203.0.113.1:5432",
        "203.0.113.2:61128",
      ]);
    });

    underOneRuntime(testOnce)("get a stand-in over UDP and TCP, and no other record", async () => {
      const udp = await sh(app, "getent ahostsv4 one.test | head -1");
      expect(udp).toMatch(/^29\./);
      expect(await sh(app, "RES_OPTIONS=use-vc getent ahosts one.test | head -1")).toBe(udp);
      const asked = `[dns.resolveTxt("leak.test"), dns.resolve6("leak.test"), dns.resolve4("app.localhost")]`;
      expect(await inNode(app, `${asked}.map((answer) => answer.catch(code))`)).toEqual([
        "ENOTIMP",
        "ENODATA",
        ["127.0.0.1"],
      ]);
      expect(await inNode(app, `[get("http://nobody.test")]`)).toEqual(["ENOTFOUND"]);
      await eventually(() => expect(server.questions.join()).toContain("nobody"));
      expect(server.questions.join()).not.toMatch(/leak|localhost/);
    });

    underOneRuntime(test)("are held by the address guard, and fail at once where there is no way", async () => {
      expect(
        await inNode(
          app,
          `[greeting("inner.test", 5432), greeting("203.0.113.3", 5432), greeting("29.200.0.1", 5432),
            greeting("2001:db8::1", 5432), datagram("udp4", "203.0.113.1", 53), datagram("udp4", "127.0.0.77", 61128)]`,
        ),
      ).toEqual([
        "ECONNRESET",
        "ECONNRESET",
        "ECONNRESET",
        expect.stringMatching(/^(ENETUNREACH|EADDRNOTAVAIL|EAFNOSUPPORT)$/),
        "EPERM",
        "EPERM",
      ]);
    });

    test("leave the guest its own ports 53, 80 and 443, and no link leads to the server", async () => {
      for (const host of ["0.0.0.0", "127.0.0.1", "localhost"]) {
        const own = `await (async () => {
          for (const port of [53, 80, 443])
            await once(net.createServer((socket) => socket.end("own")).listen(port, "${host}"), "listening");
          const udp = dgram.createSocket("udp4").bind(53, "${host}");
          await once(udp, "listening");
          const heard = once(udp, "message").then(([data]) => String(data));
          await datagram("udp4", "127.0.0.1", 53);
          return [heard, ...[53, 80, 443].map((port) => greeting("${host}", port)), get("http://one.test")];
        })()`;
        expect(await inNode(app, own)).toEqual(["x", "own", "own", "own", "203.0.113.1 one.test"]);
      }
      await expect(app.expose(61128)).rejects.toThrow(/61128/);
    });

    underOneRuntime(testOnce)("are held to an allowlist, in look-ups and with an address from before", async () => {
      const held = await server.client.create();
      const [before] = await inNode(held, `await dns.resolve4("two.test")`);
      await held.network.set({ mode: "allowlist", hosts: ["one.test"] });
      expect(
        await inNode(
          held,
          `[greeting("one.test", 5432), greeting("two.test", 5432), greeting("smuggled.test", 5432),
            greeting("${before}", 5432), greeting("203.0.113.2", 5432)]`,
        ),
      ).toEqual(["203.0.113.1:5432", "ENOTFOUND", "ENOTFOUND", "ECONNRESET", "ECONNRESET"]);
      await inNode(app, `[get("http://afterwards.test")]`);
      await eventually(() => expect(server.questions.join()).toContain("afterwards"));
      expect(server.questions.join()).not.toContain("smuggled");
    });

    test("cannot change the route", async () => {
      expect((await app.run(["ip", "route", "del", "default"])).stderr).toContain("not permitted");
    });

    underOneRuntime(test)(
      "keep a stand-in through a restart of the server, and are refused while none runs",
      async () => {
        const [address] = await inNode(app, `await dns.resolve4("two.test")`);
        const knock = `until bash -c ': </dev/tcp/${address}/5432' 2>&1 | grep -q refused; do sleep 0.02; done`;
        await sh(app, `(${knock}; exec sleep 31338) >/dev/null 2>&1 &`);
        await server.kill();
        await eventually(() => expect(server.processes("sleep\u000031338")).toHaveLength(1));
        await server.start();
        expect(await inNode(app, `[greeting("${address}", 5432), await get("http://one.test")]`)).toEqual([
          "203.0.113.2:5432",
          "203.0.113.1 one.test",
        ]);
      },
    );
  });
}

describe("on a kernel without nftables", () => {
  const numbers = { x64: { socket: 41, prctl: 157 }, arm64: { socket: 198, prctl: 167 } }[process.arch];
  if (!numbers) return cannotRun(`the system calls of ${process.arch} are not known`);

  test("workspaces have the proxy alone, and doctor says so", async () => {
    const scratch = await freshHome({ as: "user" });
    onTestFinished(() => scratch.close());
    // A seccomp filter under which socket(AF_NETLINK, _, NETLINK_NETFILTER) fails with EPROTONOSUPPORT.
    const node = join(scratch.dir, "node");
    const script = `#!/usr/bin/perl
      my $filter = pack "(SCCL)*", 32,0,0,0, 21,0,5,${numbers.socket}, 32,0,0,16, 21,0,3,16, 32,0,0,32, 21,0,1,12,
        6,0,0,0x5005d, 6,0,0,0x7fff0000;
      my $program = pack "Sx6P", 8, $filter;
      syscall(${numbers.prctl}, 38, 1, 0, 0, 0) == 0 and syscall(${numbers.prctl}, 22, 2, $program) == 0 or die $!;
      exec "${process.execPath}", @ARGV;`;
    writeFileSync(node, script, { mode: 0o755 });
    const server = await freshHome({ as: "user", node });
    onTestFinished(() => server.close());
    expect((await server.cli(["doctor"])).stdout).toContain("nft_tproxy");

    await server.start();
    const app = await server.client.create();
    expect(await sh(app, `curl -s -o /dev/null -w '%{http_code}' --noproxy '' ${server.url}`)).toBe("403");
    expect(await inNode(app, `[greeting("203.0.113.1", 80), get("http://one.test")]`)).toEqual([
      "ENETUNREACH",
      "EAI_AGAIN",
    ]);
  });
});
