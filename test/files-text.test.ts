import fc from "fast-check";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { Occurrences } from "../src/core/files/replace.js";
import { connectStdio } from "./support/mcp.js";
import { sh, startServer } from "./support/server.js";

let server;
let mcp;
let app;
beforeAll(async () => {
  server = await startServer();
  mcp = await connectStdio(server);
  app = await server.client.create();
});
beforeEach(() => sh(app, "cd; rm -rf work; mkdir work"));
afterAll(async () => {
  await mcp.close();
  await server.close();
});

const call = (tool, args) => mcp.call(tool, { environment: app.name, ...args });
const textOf = async (tool, args) => (await call(tool, args)).text;
const bytesOf = async (path) => Buffer.from(await sh(app, `base64 -w0 ${path}`), "base64");
const refused = (pattern) => ({ isError: true, text: expect.stringMatching(pattern) });

test("any text and any name stay as they were given", async () => {
  const [path, content] = ["-rf $(x) 'é'/\"*\\n\n", "$(reboot) `x` \\n é 🌳\r\n"];
  expect(await textOf("write_file", { path, content })).toMatch(/^Created/);
  expect((await app.run(["cat", "--", path])).stdout).toBe(content);
  await call("edit_file", { path, old_text: "🌳", new_text: "$& $1" });
  expect((await app.files.read(`~/work/${path}`)).lines).toEqual(["$(reboot) `x` \\n é $& $1"]);
  expect((await app.files.search({ pattern: "$(", literal: true })).results).toMatchObject([{ path, line: 1 }]);
});

test("a read gives numbered lines, the total, and the way to the rest", async () => {
  await sh(app, "seq 3000000 >big; : >empty; printf 'a\\n\\nb' >open");
  expect(await textOf("read_file", { path: "big", offset: 2999990, limit: 2 })).toBe(
    "/root/work/big has 3000000 lines. Lines 2999990-2999991:\n2999990\t2999990\n2999991\t2999991\n[9 more lines: offset=2999992.]",
  );
  const [, last, next] = /\n(\d+)\t\d+\n\[\d+ more lines: offset=(\d+)/.exec(
    await textOf("read_file", { path: "big" }),
  );
  expect(Number(next)).toBe(Number(last) + 1);
  expect(await textOf("read_file", { path: "open" })).toBe("/root/work/open has 3 lines. Lines 1-3:\n1\ta\n2\t\n3\tb");
  expect(await textOf("read_file", { path: "open", offset: 4 })).toMatch(/no line 4/);
  expect(await textOf("read_file", { path: "empty" })).toMatch(/is empty/);
});

test("following `next` gives every character, however lines are cut", async () => {
  const lines = ["é🌳".repeat(9), "x".repeat(15), "", "y".repeat(16), "z".repeat(33)];
  await app.files.write("f", `\uFEFF${lines.join("\r\n")}`);
  const got = lines.map(() => "");
  for (let next = { offset: 1, skip_bytes: 0 }; next; ) {
    const page = await app.files.read("f", { offset: next.offset, skipBytes: next.skip_bytes, maxBytes: 16 });
    for (const [index, line] of page.lines.entries()) got[page.first_line - 1 + index] += line;
    next = page.next;
  }
  expect(got).toEqual(lines);
  await expect(app.files.read("f", { offset: 2, skipBytes: 17 })).rejects.toThrow(/past the end of line 2/);
});

test("a huge line is cut, in a legacy encoding too", async () => {
  await sh(app, "head -c 50M /dev/zero | tr '\\0' x >one; head -c 50K /dev/zero | tr '\\0' '\\351' >latin");
  expect(await textOf("read_file", { path: "one" })).toMatch(/\n1\tx{8800}\n.*offset=1, skip_bytes=8800/);
  expect(await textOf("read_file", { path: "latin" })).toMatch(/\n1\t\uFFFD+\n.*not UTF-8.*\n.*skip_bytes=/);
});

test("an image is known by its content, and comes as one", async () => {
  const starts = { png: "\x89PNG\r\n\x1a\n", jpeg: "\xff\xd8\xff\xe0", gif: "GIF89a", webp: "RIFF\n\0\0\0WEBP" };
  for (const [type, start] of Object.entries(starts)) {
    const image = Buffer.concat([Buffer.from(start, "latin1"), Buffer.alloc(20_000, 1)]);
    await app.files.write("shot.txt", image);
    const args = { environment: app.name, path: "shot.txt" };
    const { content } = await mcp.client.callTool({ name: "read_file", arguments: args });
    expect(content[1]).toEqual({ type: "image", mimeType: `image/${type}`, data: image.toString("base64") });
  }
  await sh(app, "truncate -s 4M shot.txt");
  expect(await call("read_file", { path: "shot.txt" })).toMatchObject(refused(/file_too_large.*max_bytes=3932160/));
});

test("what is not text is refused by name and cause, and hangs nothing", async () => {
  await sh(app, "mkfifo pipe; ln -s loop loop; echo a >f; printf '\\377\\376a\\0' >wide; printf '\\1\\200' >short");
  const causes = {
    "/bin/sh": /file_not_text: \/bin\/sh: a binary/,
    short: /a binary/,
    wide: /UTF-16.*iconv/s,
    pipe: /not_a_regular_file: \/root\/work\/pipe/,
    "/dev/zero": /not_a_regular_file/,
    "/dev/stdin": /not_a_regular_file/,
    absent: /file_not_found: \/root\/work\/absent/,
    "f/x": /not_a_directory/,
    loop: /too many levels/,
    "/proc/sys/vm/drop_caches": /file_not_permitted/,
    "a\0b": /NUL/,
  };
  for (const [path, cause] of Object.entries(causes)) {
    expect(await call("read_file", { path }), path).toMatchObject(refused(cause));
    expect(await call("edit_file", { path, old_text: "a", new_text: "b" }), path).toMatchObject(refused(cause));
  }
});

test("a directory is listed, in pages, and a paused workspace stays paused", async () => {
  await sh(app, "mkdir a many; echo hi >a.txt; ln -s a/b link; cd many; touch $(seq 1000 3999)");
  await app.pause();
  expect(await textOf("read_file", { path: "." })).toBe(
    "/root/work is a directory with 4 entries.\na/\na.txt (3 B)\nlink -> a/b\nmany/",
  );
  expect(await textOf("read_file", { path: "many", offset: 1001 })).toMatch(
    /3000 entries.\n2000 .*more: offset=1\d{3}/s,
  );
  expect(await textOf("search_files", { pattern: "hi" })).toMatch(/^a.txt:1:hi\n/);
  expect((await app.status()).state).toBe("paused");
});

test("an edit whose text is missing or ambiguous changes nothing, and says why", async () => {
  await app.files.write("f", "one\n\tsame\ntwo\n\tsame\naaa\n");
  const edit = (old_text, more) => call("edit_file", { path: "f", old_text, new_text: "new", ...more });
  expect(await edit("three")).toMatchObject(refused(/edit_text_missing: f: old_text is not in the file\./));
  expect(await edit("two\n  same")).toMatchObject(refused(/white space from the text at line 3/));
  expect(await edit("same")).toMatchObject(refused(/edit_text_ambiguous.*count=2, lines=\[2,4\]/));
  expect(await edit("aa")).toMatchObject(refused(/edit_text_ambiguous/));
  expect(await edit("")).toMatchObject(refused(/must not be empty/));
  expect((await edit("same", { replace_all: true })).text).toMatch(/2 replacements, at lines 2, 4/);
  expect(String(await bytesOf("f"))).toBe("one\n\tnew\ntwo\n\tnew\naaa\n");
});

test("an edit takes text as a read showed it, and keeps a BOM, line endings and stray bytes", async () => {
  await app.files.write("f", Buffer.from("\xef\xbb\xbfone\r\ntwo\r\nmixed\ncaf\xe9\r\nend", "latin1"));
  const { lines } = await app.files.read("f", { limit: 4 });
  await app.files.edit("f", `${lines.slice(0, 3).join("\n")}\n`, "1\n1.5\ntwo\nmixed\n");
  await app.files.edit("f", "end", "last\nend");
  expect((await bytesOf("f")).toString("latin1")).toBe("\xef\xbb\xbf1\r\n1.5\r\ntwo\r\nmixed\ncaf\xe9\r\nlast\r\nend");
});

test("editing a CRLF file gives what editing its LF twin does", () => {
  const text = (minLength, maxLength) =>
    fc.string({ unit: fc.constantFrom("a", "é", "è", "\n"), minLength, maxLength });
  const crlf = (lf) => lf.replaceAll("\n", "\r\n");
  const property = fc.property(text(0, 30), text(1, 4), text(0, 5), (body, old, fresh) => {
    const file = `${body}\n`;
    const edited = (content) => new Occurrences(Buffer.from(content), old).replacedBy(fresh).toString();
    expect(edited(file)).toBe(file.split(old).join(fresh));
    expect(edited(crlf(file))).toBe(crlf(file.split(old).join(fresh)));
  });
  fc.assert(property, { seed: 4, numRuns: 3000 });
});

test("edits sent together, by any of a file's paths, all take effect", async () => {
  await sh(app, "seq -f '<%g>' 10 >f; ln -s f link");
  const numbers = Array.from({ length: 10 }, (_, index) => index + 1);
  await Promise.all(numbers.map((n) => app.files.edit(n % 2 ? "f" : "link", `<${n}>`, `${n}`)));
  expect(await sh(app, "cat f; readlink link")).toBe([...numbers, "f"].join("\n"));
});

test("an edit does not overwrite what a command wrote meanwhile", async () => {
  // The stage's `cat` runs between the edit's read and its rename.
  const own = await server.client.create();
  await sh(own, `echo old >f; printf '#!/bin/sh\\necho more >>/root/f; exec /bin/cat' >/tmp/cat; chmod +x /tmp/cat`);
  await sh(own, 'cp /tmp/cat "$(echo "$PATH" | cut -d: -f1)"');
  await expect(own.files.edit("f", "old", "new")).rejects.toMatchObject({ code: "file_changed" });
  expect(await sh(own, "/bin/cat f; ls -A | grep -c coppice || :")).toBe("old\nmore\n0");
});

const pathsOf = async (options) => (await app.files.search(options)).results.map(({ path }) => path);

test.each(["git init -q; git add -A; rm gone", "rm gone"])("search skips what git would, after `%s`", async (setUp) => {
  await sh(
    app,
    `mkdir -p src/deep out; echo out >.gitignore; mkfifo pipe; printf 'needle\\0' >bin; printf 'needle \\351\\n' >latin
     for f in gone src/a.ts src/deep/b.tsx out/c.ts; do echo needle >$f; done; ${setUp}
     git init -q sub; echo needle | tee sub/d.ts sub/.git/e >new`,
  );
  const visible = ["latin", "new", "src/a.ts", "src/deep/b.tsx", "sub/d.ts"];
  expect(await pathsOf({ pattern: "^ne+dle\\b" })).toEqual(visible);
  expect(await pathsOf({ pattern: "needle", includeIgnored: true })).toEqual(
    [...visible, "out/c.ts", "sub/.git/e"].sort(),
  );
  expect(await pathsOf({ pattern: "needle", path: "out" })).toEqual(["out/c.ts"]);
  expect(await pathsOf({ pattern: "NEEDLE", path: "~/work/new", ignoreCase: true })).toEqual(["~/work/new"]);
  expect(await pathsOf({ glob: "*.ts" })).toEqual(["src/a.ts", "sub/d.ts"]);
  expect(await pathsOf({ glob: "src/**/*.{ts,tsx}" })).toEqual(["src/a.ts", "src/deep/b.tsx"]);
  expect(await pathsOf({ glob: "[a-c]i?" })).toEqual(["bin"]);
});

test("search reads CRLF and a BOM as a read does, bounds its answer, and names a bad pattern", async () => {
  await sh(app, "seq 50000 >many; head -c 1M /dev/zero | tr '\\0' x >long");
  await app.files.write("dos", "\uFEFFfirst\r\nsecond\r\n");
  expect(await textOf("search_files", { pattern: "^first$", context: 1 })).toMatch(
    /^dos:1:first\ndos-2-second\n\[Not se/,
  );
  expect(await textOf("search_files", { pattern: "xx" })).toMatch(/^long:1:x{300} \[line cut\]/);
  const many = await textOf("search_files", { pattern: "\\d", offset: 11 });
  expect(many).toMatch(/^many:11:11\n.*\[11-\d+ of more than 10000 results.*offset=\d+\.\]\n\[Not searched/s);
  expect(await call("search_files", { pattern: "a(" })).toMatchObject(refused(/invalid_pattern.*parenthesis/));
  expect(await call("search_files", { path: "absent" })).toMatchObject(refused(/file_not_found/));
});

test("a search that gives up, or cannot list the files, says that it is incomplete", async () => {
  await app.files.write("a", `${"a".repeat(60)}!\n`);
  await app.files.write("b", "aaa\n");
  const pattern = "^(a+)+$";
  expect(await app.files.search({ pattern })).toMatchObject({
    complete: false,
    problems: expect.stringMatching(/simpler one.*\.\/a/s),
  });
  expect(await textOf("search_files", { pattern })).toMatch(/^The search is INCOMPLETE.*simpler one/s);
  await sh(app, "git init -q; echo damaged >.git/index");
  expect(await app.files.search({ pattern: "aaa" })).toMatchObject({
    complete: false,
    problems: expect.stringContaining("index"),
  });
});
