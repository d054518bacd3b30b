import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { Addresses } from "./addresses.js";
import { maySpeakPlainly, plainDoor } from "./doors/plain-door.js";
import { readSettings } from "./settings/settings.js";

const team = {
  COPPICE_PUBLIC_URL: "https://Coppice.example.com/",
  COPPICE_PREVIEW_DOMAIN: "*.example.com",
  COPPICE_TRUSTED_PROXIES: "127.0.0.1, 10.1.0.0/16, fd00::/8",
};
const addressesWith = (env) => new Addresses("127.0.0.1", 7420, readSettings(env).reach);
const spelled = ({ url, linkOrigin, secure }) => [url, linkOrigin("abc"), secure];
const publicly = ["https://coppice.example.com", "https://abc.example.com", true];
const tunnelled = ["http://127.0.0.1:9000", "http://abc.localhost:9000", false];

test("a browser is sent back the way it came, and people are handed the public names", () => {
  const addresses = addressesWith(team);
  for (const host of ["coppice.example.com", "abc.example.com"])
    expect(spelled(addresses.seenFrom(host))).toEqual(publicly);
  for (const host of ["127.0.0.1:9000", "abc.localhost:9000"]) {
    expect(spelled(addresses.seenFrom(host))).toEqual(tunnelled);
    expect(spelled(addresses.handedTo(host))).toEqual(publicly);
  }
});

test("with no preview domain, a tunnel's client gets links that open through it", () => {
  const addresses = addressesWith({ ...team, COPPICE_PREVIEW_DOMAIN: "" });
  expect(spelled(addresses.handedTo("127.0.0.1:9000"))).toEqual(tunnelled);
});

test("a client on loopback is never sent to the server's outer address", () => {
  const addresses = new Addresses("10.1.0.5", 7420, readSettings(team).reach);
  expect(spelled(addresses.seenFrom("127.0.0.1:9000"))).toEqual(tunnelled);
});

test("only one label under the preview domain is a link, and never the server's own name", () => {
  const addresses = addressesWith(team);
  const hosts = [
    "ABC.example.com:443",
    "coppice.example.com",
    "a.b.example.com",
    "abc.example.com.test",
    "example.com",
  ];
  expect(hosts.map((host) => addresses.linkToken(host))).toEqual(["abc", ...Array(4).fill(undefined)]);
  expect(hosts.filter((host) => addresses.isOwnHost(host))).toEqual(["coppice.example.com"]);
});

test.each([
  ["192.0.2.9", "198.51.100.1", "192.0.2.9"],
  ["::ffff:127.0.0.1", "198.51.100.1", "198.51.100.1"],
  ["127.0.0.1", "203.0.113.5, 198.51.100.1, 10.1.2.3", "198.51.100.1"],
  ["127.0.0.1", "10.1.2.3, 198.51.100.1:4000", "198.51.100.1"],
  ["fd00::1", "[2001:db8::1]:4000", "2001:db8::1"],
  ["127.0.0.1", "198.51.100.1, unknown", "127.0.0.1"],
])("from %s, X-Forwarded-For: %s means %s", (remoteAddress, forwarded, client) => {
  const request = { socket: { remoteAddress }, headers: { "x-forwarded-for": forwarded } };
  expect(addressesWith(team).clientOf(request)).toBe(client);
  expect(addressesWith({}).clientOf(request)).toBe(remoteAddress.replace("::ffff:", ""));
});

test("naming a proxy opens plain HTTP to it and to loopback, and to nobody else", () => {
  const peers = ["::1", "::ffff:127.0.0.2", "::ffff:10.1.0.7", "10.2.0.7", "2001:db8::1", ""];
  const { trustedProxies } = readSettings(team).reach;
  expect(peers.filter((peer) => maySpeakPlainly(peer, trustedProxies))).toEqual(peers.slice(0, 3));
});

test.each([
  ["10.1.0.7", {}, [200, "served"]],
  ["10.2.0.7", {}, [403, expect.stringContaining("https_required")]],
  ["10.2.0.7", { COPPICE_ALLOW_PLAIN_HTTP: "true" }, [200, "served"]],
])("a plain request from %s, with %j, gets %j", async (value, env, expected) => {
  const door = plainDoor(readSettings({ ...team, ...env }))
    .prependListener("connection", (socket) => Object.defineProperty(socket, "remoteAddress", { value }))
    .on("request", (_, response) => response.end("served"));
  await once(door.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void door.close());
  const answer = await fetch(`http://127.0.0.1:${door.address().port}`);
  expect([answer.status, await answer.text()]).toEqual(expected);
});
