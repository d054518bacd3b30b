import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { rootCertificates } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { authority } from "./destination.js";
import { readHostNetwork } from "./host-network.js";

/** A host made of `files`. `ROOT` in them and in `env` stands for its directory. */
function host(files, env = {}) {
  const root = mkdtempSync(join(tmpdir(), "coppice-host-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [path, text] of Object.entries({ "npm/bin/npm-cli.js": "", ...files })) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text.replaceAll("ROOT/", `${root}/`));
  }
  symlinkSync(join(root, "npm/bin/npm-cli.js"), join(root, "npm/npm"));
  const variables = Object.entries({ HOME: "ROOT/home", PREFIX: "ROOT/usr", PATH: "ROOT/npm", ...env });
  const placed = variables.map(([name, value]) => [name, value.replace("ROOT/", `${root}/`)]);
  return readHostNetwork(Object.fromEntries(placed), root);
}

const names = (network) => network.registries.map(authority);
const forGuests = ({ npmrc, aptFiles, certificates }) => JSON.stringify([npmrc, aptFiles, certificates]);
const savedAs = [
  ["plain text", (text) => text],
  ["CRLF with a BOM", (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`],
];

test("a host with no settings uses npm's default registry and Node's authorities", () => {
  const network = host({});
  expect(network).toMatchObject({ npmrc: "registry=https://registry.npmjs.org/\n", aptFiles: {}, loopbackPorts: [] });
  expect(names(network)).toEqual(["registry.npmjs.org:443"]);
  expect(network.certificates).toHaveLength(rootCertificates.length);
});

test("npm's variables beat the user's file, which beats the global one, which beats the built-in one", () => {
  const lines = (name, ...scopes) => scopes.map((scope) => `@${scope}:registry=http://${name}/\n`).join("");
  const network = host(
    {
      "npm/npmrc": `globalconfig=ROOT/etc/npmrc\n${lines("built-in", "a", "b", "c", "d")}`,
      "etc/npmrc": lines("global", "b", "c", "d"),
      "home/other": lines("user", "c", "d"),
    },
    { NPM_CONFIG_USERCONFIG: "~/other", "npm_config_@d:registry": "http://variable/", npm_config_registry: "" },
  );
  expect(names(network)).toEqual(["built-in:80", "global:80", "user:80", "variable:80", "registry.npmjs.org:443"]);
});

test.each(savedAs)("a guest gets the registries of an .npmrc in %s, and none of its credentials", (_, save) => {
  const npmrc = `registry = "https://me:SECRET@\${MIRROR}:8443/npm/?key=SECRET"
; @old:registry=https://old.example/
@co:registry=http://localhost:4873/ # ours
@path:registry=https://path.example/\${FURY_TOKEN}/me/
//mirror.example:8443/:_authToken=SECRET
https-proxy=http://me:SECRET@proxy.example:3128
noproxy[]=path.example
`;
  const network = host({ "home/.npmrc": save(npmrc) }, { MIRROR: "mirror.example", FURY_TOKEN: "SECRET-1234" });
  expect(network.npmrc).toBe(
    "registry=https://mirror.example:8443/npm/\n@co:registry=http://localhost:4873/\n@path:registry=https://path.example/REDACTED/me/\n",
  );
  expect(network.registries).toMatchObject([
    { host: "mirror.example", port: 8443, via: { host: "proxy.example", credentials: { password: "SECRET" } } },
    { host: "localhost", port: 4873 },
    { host: "path.example", via: "direct" },
  ]);
});

test("each allowed port of the host's loopback is listed once", () => {
  const env = {
    COPPICE_EGRESS_ALLOW: "127.0.0.1:1,localhost:1,[::1]:2,db:3",
    npm_config_registry: "http://localhost:4",
  };
  expect(host({}, env).loopbackPorts.map(authority)).toEqual(["127.0.0.1:1", "[::1]:2", "localhost:4"]);
});

test.each(savedAs)("certificates in %s are gathered once each, and keys are left behind", (_, save) => {
  const [system, extra, file, inline, apt] = rootCertificates;
  const key = "-----BEGIN PRIVATE KEY-----\nSECRET\n-----END PRIVATE KEY-----\n";
  const network = host(
    {
      "etc/pki/tls/certs/ca-bundle.crt": `# A comment\n${system}\n`,
      "extra.pem": save(`${key}${extra}\n${system}\n`),
      "home/ca.pem": save(file),
      "home/.npmrc": `cafile=~/ca.pem\nca[]=${JSON.stringify(inline)}\nkey=${JSON.stringify(key)}\n`,
      "etc/apt/apt.conf": 'Acquire::https::CaInfo "/apt.pem";',
      "apt.pem": apt,
    },
    { NODE_EXTRA_CA_CERTS: "ROOT/extra.pem", SSL_CERT_FILE: "ROOT/missing.pem" },
  );
  const bare = (pem) => pem.replace(/\s/g, "");
  expect(network.certificates.map(bare)).toEqual([system, extra, file, inline, apt].map(bare));
});

test.each(savedAs)("a guest gets apt's sources in %s, and none of their credentials", (_, save) => {
  const network = host({
    "etc/apt/sources.list":
      save(`deb [arch=amd64 signed-by=/k.gpg] https://me:p@SECRET@one.example/d stable main # SECRET
# deb http://me:SECRET@old.example/d stable main
deb cdrom:[Debian 12]/ stable main
deb mirror+file:/etc/apt/mirrors.txt stable main
`),
    "etc/apt/mirrors.txt": save("http://me:SECRET@mirror.example/d\tpriority:1\n"),
    "etc/apt/sources.list.d/two.sources": save(`Types: deb
# SECRET
uris: http://me:SECRET@two.example:8080/d
  http://three.example/d
Signed-By:
 -----BEGIN PGP PUBLIC KEY BLOCK-----
 .
 abc

URIs: http://disabled.example/SECRET
Enabled: no
`),
    "etc/apt/sources.list.d/backup.list.save": "deb http://backup.example/SECRET stable main",
    "etc/apt/auth.conf": "machine one.example login me password SECRET",
  });
  expect(names(network).slice(1)).toEqual([
    "one.example:443",
    "mirror.example:80",
    "two.example:8080",
    "three.example:80",
  ]);
  expect(forGuests(network)).not.toContain("SECRET");
  expect(network.aptFiles["/etc/apt/mirrors.txt"]).toBe("http://mirror.example/d\tpriority:1\n");
  expect(network.aptFiles["/etc/apt/sources.list"]).toContain("/k.gpg] https://one.example/d stable main\n");
  expect(network.aptFiles["/etc/apt/sources.list.d/two.sources"]).toBe(
    "Types: deb\nuris: http://two.example:8080/d\n  http://three.example/d\nSigned-By:\n -----BEGIN PGP PUBLIC KEY BLOCK-----\n .\n abc\n",
  );
});

test.each(savedAs)("apt's proxies in %s are followed, and kept from the guest", (_, save) => {
  const network = host({
    "etc/apt/sources.list": ["http://a", "https://b", "http://c"].map((uri) => `deb ${uri} x main\n`).join(""),
    "etc/apt/apt.conf.d/10proxy": save(`Acquire { // SECRET
  http { Proxy "http://me:SECRET@cache:3142"; Proxy::c DIRECT; Timeout "5"; };
  /* SECRET */ https::SslKey "/SECRET.key";
};
DPkg::Post-Invoke { "curl -H 'Authorization: SECRET' x"; "curl http://me:SECRET@x/"; };
#include "/etc/more";
`),
    "etc/more": 'Acquire::https::Proxy::b "http://other:1";\nAcquire::Retries 3;\n',
    "etc/apt/apt.conf.d/10proxy.bak": 'Acquire::http::Proxy "http://ignored";',
  });
  expect(network.registries.slice(1).map(({ via }) => via.host ?? via)).toEqual(["cache", "other", "direct"]);
  expect(network.aptFiles["/etc/apt/apt.conf.d/10proxy"]).toBe(
    'Acquire::http::Timeout "5";\nDPkg::Post-Invoke:: "curl http://x/";\nAcquire::Retries "3";\n',
  );
  expect(forGuests(network)).not.toContain("SECRET");
});

test("apt reads the guest's configuration as it reads the host's", ({ skip }) => {
  skip(Boolean(spawnSync("apt-config", ["--version"]).error), "apt is not installed");
  const original = `# A comment
T::List { "one; // two"; "three"; };
T { Deep::er { Key "a b"; Bare word; }; /* gone
  too */ Empty ""; Named "value" { Child "c"; }; };
T::List:: "four";
T::Cleared { "x"; };
#clear T::Cleared;
T::Url "http://example.com/#fragment"; // a comment
T::Last { Key "no semicolon" }
`;
  const dump = (text) => {
    const directory = mkdtempSync(join(tmpdir(), "coppice-apt-"));
    onTestFinished(() => rmSync(directory, { recursive: true }));
    writeFileSync(join(directory, "conf"), text);
    return spawnSync("apt-config", ["-c", join(directory, "conf"), "dump", "T"], { encoding: "utf8" }).stdout;
  };
  expect(dump(original)).toContain('T::List:: "four";');
  expect(dump(host({ "etc/apt/apt.conf": original }).aptFiles["/etc/apt/apt.conf"])).toBe(dump(original));
});

test.each([
  ["https://npm.fury.io/aSecret/me/", "https://npm.fury.io/REDACTED/me/"],
  ["https://dl.cloudsmith.io/aSecret/co/repo/deb", "https://dl.cloudsmith.io/REDACTED/co/repo/deb"],
  ["https://www.myget.org/F/co/auth/a-secret/npm/", "https://www.myget.org/F/co/auth/REDACTED/npm/"],
  ["https://r.example/x7Kq2mVb9TzR4wLp8NcY3d/npm/", "https://r.example/REDACTED/npm/"],
  [`https://r.example/${"0f".repeat(20)}/`, "https://r.example/REDACTED/"],
  ["https://npm.fury.io/me/"],
  ["https://dl.cloudsmith.io/public/co/repo/deb"],
  ["https://r.example/3f2b8c1e-5a6d-4e7f-9b0a-1c2d3e4f5a6b/CompanyPackages2024Prod/"],
])("a guest gets no token from the path of %s", (url, shown = url) => {
  const network = host({ "home/.npmrc": `registry=${url}\n`, "etc/apt/sources.list": `deb ${url} stable main\n` });
  expect(network.npmrc).toBe(`registry=${shown}\n`);
  expect(network.aptFiles["/etc/apt/sources.list"]).toBe(`deb ${shown} stable main\n`);
});
