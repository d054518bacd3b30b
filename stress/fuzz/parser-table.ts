// Each parser that reads what another wrote: sound samples, the most that it can be given, and how it may say no.
import { readFileSync } from "node:fs";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { addCoppice } from "../../src/cli/client-configs/add-coppice.js";
import { clients } from "../../src/cli/client-configs/clients.js";
import { parseEnvFile } from "../../src/cli/env-file.js";
import { Failure } from "../../src/cli/failure.js";
import { parseSshUrl } from "../../src/cli/login/ssh-url.js";
import { Refusal } from "../../src/contract/errors.js";
import { parseHostPattern } from "../../src/contract/host-patterns.js";
import { ConfigProblem } from "../../src/contract/jsonc.js";
import { matches } from "../../src/contract/patterns.js";
import { parseAmount, planTerms } from "../../src/contract/plan-terms.js";
import { parseStat } from "../../src/core/code/compare.js";
import { unwrap, wrap } from "../../src/core/exports/envelope.js";
import { globExpression } from "../../src/core/files/glob.js";
import { list, stat } from "../../src/core/files/listing.js";
import { read } from "../../src/core/files/reading.js";
import { Scripts } from "../../src/core/files/scripts.js";
import { search } from "../../src/core/files/searching.js";
import { JobLogs } from "../../src/core/jobs/logs.js";
import { Echoes } from "../../src/sandbox/broker/echoes.js";
import { scrubbedFrames } from "../../src/sandbox/broker/frames.js";
import { block, checksumOf, fields } from "../../src/sandbox/disks/oci/tar.js";
import { TarReader } from "../../src/sandbox/disks/oci/tar-reader.js";
import { endOfArchive, headerOf, padding } from "../../src/sandbox/disks/oci/tar-writer.js";
import { finalValues, formatAptConf, parseAptConf } from "../../src/sandbox/egress/apt-conf.js";
import { parseDeb822Sources, parseMirrorList, parseOneLineSources } from "../../src/sandbox/egress/apt-sources.js";
import { parseAuthority } from "../../src/sandbox/egress/destination.js";
import { isHttpRequest } from "../../src/sandbox/egress/first-words.js";
import { parseNpmrc } from "../../src/sandbox/egress/npm-config.js";
import { bypasses, parseNoProxy, parseUpstream } from "../../src/sandbox/egress/upstream.js";
import { replyTo } from "../../src/sandbox/network/dns-message.js";
import { findUser } from "../../src/sandbox/processes/users.js";
import { readServers } from "../../src/sdk/client-configs/read-servers.js";
import { isOurCookie, markIn, passesIn } from "../../src/server/preview/cookies.js";
import { pathOnLink } from "../../src/server/preview/entry.js";
import { imageParsers } from "./image-parser-table.js";

const KiB = 1024;
const bytes = (text) => Buffer.from(text, "latin1");
const ofText = (parse) => (data) => parse(data.toString());
const a = (Class) => (error) => error instanceof Class;

/** A short piece and then long ones, as from a socket. */
async function* inPieces(data) {
  for (let at = 0; at < data.length; at += at ? 16 * KiB : 7) yield data.subarray(at, at + (at ? 16 * KiB : 7));
}

const entry = {
  type: "file",
  mode: 0o644,
  uid: 0,
  gid: 0,
  mtimeNs: 10n ** 18n,
  target: "",
  comment: "",
  size: 0,
  extents: [],
};
const archive = Buffer.concat([
  headerOf({ ...entry, path: "root/link", type: "symlink", target: "sparse" }),
  headerOf({ ...entry, path: "root/sparse", size: 9000, extents: [[4096, 5]] }),
  ...[bytes("hello"), padding(5), endOfArchive()],
]);

/** Or hardly a change to a header would get past its checksum. */
function withChecksums(data) {
  for (let at = 0; at + block <= data.length; at += block) {
    const header = data.subarray(at, at + block);
    if (header.toString("latin1", fields.magic[0], fields.magic[0] + 5) === "ustar")
      header.write(`${checksumOf(header).toString(8).padStart(7, "0")}\0`, fields.checksum[0], "latin1");
  }
  return data;
}

async function readArchive(chunks) {
  const reader = new TarReader(chunks[Symbol.asyncIterator]());
  for (let next = await reader.next(); next; next = await reader.next())
    for (let [, left] of next.extents) while (left > 0) left -= (await reader.some(left)).length;
}

const manifest = { name: "app", image_fingerprint: "f", services: [{ name: "web", argv: ["serve"], env: { A: "b" } }] };

/** A guest whose every program says this. */
const guestSaying = (data, exit_code = 0) => ({
  run: async () => ({
    stdin: { end() {} },
    stdout: inPieces(exit_code ? Buffer.alloc(0) : data),
    ended: Promise.resolve({ exit_code, stderr: exit_code ? data.toString("utf8", 0, 8 * KiB) : "" }),
    cancel() {},
  }),
});
const request = { path: ".", pattern: "x", offset: 1, limit: 100, skip_bytes: 0, max_bytes: 1000, context: 0 };
const fileAnswer = (parse, sample) => ({
  samples: [sample],
  parse: (data) => parse(new Scripts(guestSaying(data), request), request),
  refuses: a(Refusal),
});

const configs = ["claude.json", "opencode.jsonc", "codex.toml"].map((name) =>
  readFileSync(`test/fixtures/client-configs/${name}.txt`),
);
const launch = { command: "/bin/node", args: ["/coppice.js", "mcp"], home: "/home", homeIsDefault: false };
/** The administrator's own files, which are read once. */
const hostFile = (parse, ...samples) => ({ samples, parse: ofText(parse), mostBytes: 8 * KiB });

export const parsers = {
  ...imageParsers,
  "tar archives": {
    samples: [archive],
    parse: (data) => readArchive(inPieces(withChecksums(data))),
    refuses: a(Refusal),
  },
  exports: {
    samples: [await buffer(wrap(manifest, [archive]))],
    parse: async (data) => readArchive((await unwrap(inPieces(data))).tar),
    refuses: a(Refusal),
  },
  "DNS messages": {
    samples: [bytes("\x12\x34\x01\0\0\x01\0\0\0\0\0\0\x03www\x07example\x04test\0\0\x01\0\x01")],
    parse: (data) => replyTo(data, async () => ({ address: "198.18.0.1" })),
    mostBytes: 64 * KiB,
  },
  "WebSocket frames": {
    samples: [
      bytes(`\x01\x05a sec\x89\x02hi\x80\x09ret value\x82\x7e\0\x80${"x".repeat(128)}\x81\x7f\0\0\0\0\0\0\0\x01x`),
    ],
    parse(data) {
      const echoes = new Echoes(() => {});
      echoes.addValue("secret value", "placeholder");
      return buffer(Readable.from(inPieces(data)).pipe(scrubbedFrames(echoes)));
    },
    refuses: ({ message }) => message.startsWith("a WebSocket frame is"),
    mostBytes: 64 * KiB,
  },
  ".env files": {
    samples: [`# note\r\nexport A=1 # one\nB="two\\n\${A}\nlines"\nC='3'\nD: \`4\`\n`],
    parse: ofText(parseEnvFile),
    refuses: a(Failure),
  },
  "apt.conf": hostFile((text) => {
    const settings = parseAptConf(text, () => []);
    return [formatAptConf(settings), finalValues(settings)];
  }, '/* a */ Acquire { http::Proxy "http://proxy.test"; List { "x"; }; }; // b\n#clear Acquire::List;\n#include "f";'),
  "apt's sources": hostFile(
    (text) => [parseOneLineSources(text), parseDeb822Sources(text), parseMirrorList(text)],
    "deb [arch=amd64] https://me:pw@apt.test/debian stable main # note\n",
    "Types: deb\nURIs: https://apt.test\n https://b.test\nEnabled: yes\n\n# note\nURIs: mirror+file:/m\n",
  ),
  ".npmrc": hostFile(
    (text) => parseNpmrc(text, { TOKEN: "t" }),
    `registry=https://npm.test/\n//npm.test/:_authToken=\${TOKEN}\nca[]="a"\n; note\n[part.b]\nproxy='\${NONE?}'\n`,
  ),
  amounts: hostFile((text) => Object.values(planTerms).map((range) => parseAmount(text, range)), "1.5 GiB", "32"),
  no_proxy: hostFile(
    (text) => ["a.test", "10.0.0.1", "fd00::5"].map((host) => bypasses(parseNoProxy(text), { host, port: 443 })),
    "*.b.test:443, .c.test 192.168.0.0/16,fe80::/10,::1,[::2]:80",
  ),
  "an upstream proxy": {
    ...hostFile((text) => parseUpstream(text, "https_proxy"), "socks5://me:p%40w@[fd00::5]:1080/", "proxy.test:3128"),
    refuses: ({ message }) => message.startsWith("https_proxy is not a proxy's URL"),
  },
  "clients' configs": {
    samples: configs,
    parse: ofText((text) => readServers(text, { variables: { TOKEN: "t" }, ownUrls: ["http://127.0.0.1:7420"] })),
    refuses: a(ConfigProblem),
  },
  "clients' configs, to edit": {
    samples: configs,
    parse: ofText((text) => addCoppice(text, clients[/^\s*[{/]/.test(text) ? "claude" : "codex"], launch)),
    refuses: a(ConfigProblem),
    mostBytes: 16 * KiB,
  },
  cookies: {
    samples: ['a=1; coppice_link=pass; __Host-coppice_frame="x%20y"; coppice_mark=abc', "/path?q=é"],
    parse: ofText((text) => [passesIn(text, false), markIn(text, false), isOurCookie(text), pathOnLink(text)]),
    mostBytes: 32 * KiB,
  },
  "hosts and request lines": {
    samples: ["*.example.test:443", "[fd00::5]:80", "0x7f.1", "GET /path HTTP/1.1\r\n"],
    parse: (data) => [parseAuthority(String(data), 80), parseHostPattern(String(data)), isHttpRequest(data)],
    mostBytes: 64 * KiB,
  },
  "globs and patterns": {
    samples: ["src/**/{a,b*}[!x]?.\\*ts"],
    parse: ofText((text) => [globExpression(text), matches(text, "a".repeat(64))]),
    mostBytes: 16 * KiB,
  },
  "ssh URLs": {
    samples: ["ssh://me@host.test:22/", "ssh://[::1]"],
    parse: ofText(parseSshUrl),
    refuses: a(Failure),
    mostBytes: 8 * KiB,
  },
  "a guest's users": {
    samples: ["root:x:0:0::/root:/bin/sh\nme:x:1000:1000::/home/me:/bin/sh\nstaff:x:50:you,me\n"],
    parse: ofText((text) => findUser({ readSmallFile: () => text }, "me", 65_536)),
    refuses: ({ message }) => /^(there is no user|cannot run as)/.test(message),
  },
  "a guest's diff": {
    samples: [
      [
        ":100644 100644 a b M",
        "one",
        ":100644 100644 a b R90",
        "old",
        "new",
        "1\t2\tone",
        "-\t-\t",
        "old",
        "new",
        "",
      ].join("\0"),
    ],
    parse: (data) => parseStat(data.toString("latin1").split("\0")),
    refuses: a(Refusal),
  },
  "a guest's stat": fileAnswer(stat, "/root/a\0f 12 644 1700000000.5\0"),
  "a guest's listing": fileAnswer(list, "/root\x002\0a/f 12 644 1700000000.5/\0b/l 1 777 1.0/x/y\0"),
  "a guest's file": fileAnswer(read, "2\x0012\0one\r\ntwo"),
  "a guest's search": fileAnswer(search, "directory\0./a\x001:x marks\n./a\x002-the spot\n"),
  "a guest's complaint": {
    samples: ["refused /root/a: No such file or directory\n", "tar: a: Wrote only 1 of 2 bytes\n"],
    parse: (data) =>
      stat(new Scripts(guestSaying(data, 1), request)).catch((error) =>
        error instanceof Refusal ? undefined : Promise.reject(error),
      ),
  },
  "a job's log": {
    samples: ["one\r\n\x1b[1;31mtwo\x1b[0m\n\x1b]8;;link\x07é\rthree"],
    async parse(data) {
      const written = async function* () {
        for await (const piece of inPieces(data)) yield { fd: 1, data: piece };
      };
      const logs = new JobLogs(undefined, { written });
      return [await logs.read({}, { from_line: -5, search: "t" }), await logs.lastLine({})];
    },
  },
};
