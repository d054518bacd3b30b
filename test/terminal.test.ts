import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { shellWords } from "../src/contract/wording.js";
import { openSocket } from "./support/gateway.js";
import { eventually, inEachMode, sh, startServer } from "./support/server.js";

inEachMode("a terminal", (as, testOnce) => {
  let server;
  beforeAll(async () => {
    server = await startServer({ as });
  });
  afterAll(() => server.close());

  async function open(on = server) {
    const app = await on.client.create();
    const socket = await openSocket(on, `/ws/terminal?workspace=${app.name}`);
    const screen = () => socket.frames.join("");
    const shows = (pattern) => eventually(() => expect(screen()).toMatch(pattern));
    await shows(/# $/);
    return { app, socket, screen, shows };
  }

  test("is a real one, in the workspace, which resizes, interrupts and gives the shell's exit code", async () => {
    const { app, socket, screen, shows } = await open();
    socket.send("tty; stty size; hostname; echo é😀 >note; cat note </dev/tty >/dev/tty\r");
    await shows(/\/dev\/pts\/0\r\n24 80\r\nworkspace\r\né😀/);
    socket.send(JSON.stringify({ type: "resize", cols: 132, rows: 43 }));
    socket.send(JSON.stringify({ type: "resize", cols: -1, rows: 1e9 }));
    socket.send("stty size; sleep 300\r");
    await eventually(() => sh(app, "pgrep sleep"));
    socket.send(Buffer.from("\x03"));
    await shows(/43 132.*\^C.*# $/s);
    socket.send("seq 50000; exit 7\r");
    expect((await socket.closed).map(String)).toEqual(["1000", '{"exit_code":7,"signal":null}']);
    expect(screen()).toMatch(/49999\r\n50000\r\n/);
    expect(screen()).not.toContain("resize");
    expect(await sh(app, "cat note")).toBe("é😀");
  });

  testOnce("sends text whole, however it is cut, and other bytes as they are", async () => {
    const { socket, shows } = await open();
    socket.send(
      "printf '\\342\\202'; sleep 0.2; printf '\\254 '; sleep 0.2; printf '\\377\\376'; sleep 0.2; echo d''one\r",
    );
    await shows(/€ .*done/s);
    expect(socket.frames.filter((frame) => typeof frame !== "string")).toEqual([Buffer.of(0xff, 0xfe)]);
  });

  testOnce("takes a large paste, and a program that reads nothing holds up no one else", async () => {
    const { app, socket, shows } = await open();
    socket.send("stty raw -echo; echo re''ady; until [ -e go ]; do sleep 0.05; done; head -c 3000000 | wc -c\r");
    await shows(/ready/);
    for (let part = 0; part < 6; part++) socket.send("x".repeat(500_000));
    await sh(app, "sleep 0.2; touch go");
    await shows(/3000000\n/);
  });

  test("that is closed hangs up, spares nohup, and leaves nothing open", async () => {
    const terminals = () => readdirSync(`/proc/${server.pid}/fd`).length;
    const { app, socket } = await open();
    socket.send("nohup sleep 301 & sleep 302\r");
    await eventually(async () => expect(await sh(app, "pgrep -c sleep")).toBe("2"));
    const whileOpen = terminals();
    socket.terminate();
    await eventually(async () =>
      expect((await app.jobs()).at(-1)).toMatchObject({ argv: ["terminal"], outcome: { signal: "SIGHUP" } }),
    );
    await eventually(async () => expect(await sh(app, "pgrep -a sleep | cut -d' ' -f3")).toBe("301"));
    await eventually(() => expect(terminals()).toBeLessThanOrEqual(whileOpen - 3));
  });

  test("lives through a fork, and says when a pause ends it", async () => {
    const { app, socket, screen, shows } = await open();
    socket.send("touch file; sleep 1; echo sl''ept\r");
    await eventually(() => sh(app, "ls file"));
    await sh(await app.fork(), "ls file");
    await shows(/slept/);
    await app.pause();
    await socket.closed;
    expect(screen()).toContain("was paused");
    expect(screen()).not.toContain("Stopped");
    await app.archive();
    expect(await openSocket(server, `/ws/terminal?workspace=${app.id}`)).toBe(409);
  });

  test("works under runc too", async () => {
    const other = await startServer({ as, env: { COPPICE_RUNTIME: "runc" } });
    onTestFinished(() => other.close());
    const { socket, shows } = await open(other);
    socket.send("ps -o tty= -p $$\r");
    await shows(/pts\/0/);
  });

  testOnce("is what coppice shell opens, at the size of the user's own, or on piped input", async () => {
    const { name } = await server.client.create();
    const { command, args, ...options } = server.command(["shell", name]);
    const line = `stty cols 101 rows 33; ${shellWords([command, ...args])}; echo "code $?"; stty -a`;
    const script = spawn("script", ["-qc", line, "/dev/null"], options);
    let screen = "";
    script.stdout.on("data", (data) => {
      screen += data;
    });
    await eventually(() => expect(screen).toContain("# "));
    script.stdin.write("stty size; exit 3\r");
    await once(script, "close");
    expect(screen).toMatch(/33 101.*code 3.* icanon/s);

    expect(await server.cli(["shell", name], { input: "echo $((6 * 7))\n" })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("42"),
    });
    expect(await server.cli(["shell", "absent"])).toMatchObject({
      code: 125,
      stderr: expect.stringContaining("workspace_not_found"),
    });
  });
});
