import { expect, test } from "vitest";
import { bypasses, parseNoProxy, readUpstreamSettings } from "./upstream.js";

test("lower case wins over upper case, and all_proxy fills the gaps", () => {
  const env = { http_proxy: "one:3128", HTTP_PROXY: "two:1", https_proxy: "", ALL_PROXY: "socks5://me:p%40ss%@Three" };
  expect(readUpstreamSettings({ ...env, NO_PROXY: "a, b" })).toEqual({
    http: { protocol: "http", host: "one", port: 3128 },
    https: { protocol: "socks5", host: "three", port: 1080, credentials: { user: "me", password: "p@ss%" } },
    noProxy: ["a", "b"],
  });
});

test.each(["ftp://me:hunter2@proxy", "http://me:hunter2#@proxy:1"])("the error for %s hides the password", (url) => {
  expect(() => readUpstreamSettings({ HTTPS_PROXY: url })).toThrow(/^HTTPS_PROXY is not a proxy's URL(?!.*hunter2)/);
});

test.each([
  ["*", "a.example", true],
  ["example.com", "example.com", true],
  [".Example.com", "a.example.com", true],
  ["*.example.com", "a.b.example.com", true],
  ["example.com", "badexample.com", false],
  ["example.com:443", "example.com", true],
  ["example.com:80", "example.com", false],
  ["10.0.0.0/8", "10.9.9.9", true],
  ["10.0.0.0/8,fd00::/8", "fd00::1", true],
  ["10.0.0.0/8", "example.com", false],
  ["fd00:0::1", "fd00::1", true],
  ["<local>;", "example.com", false],
])("no_proxy=%s and %s:443 gives %s", (list, host, expected) => {
  expect(bypasses(parseNoProxy(list), { host, port: 443 })).toBe(expected);
});
