import fc from "fast-check";
import { expect, test } from "vitest";
import { objectionTo } from "./addresses.js";
import { authority, parseAllowList, parseAuthority } from "./destination.js";

const seeded = { seed: 7, numRuns: 500 };

test.each([
  ["loopback", ["127.0.0.1", "127.255.0.9", "::1", "::ffff:127.0.0.1", "::ffff:7f00:1", "64:ff9b::7f00:1"]],
  ["private", ["10.1.2.3", "172.31.0.1", "192.168.0.1", "100.100.100.200", "fd00:ec2::254", "64:ff9b::10.0.0.1"]],
  ["link-local", ["169.254.169.254", "fe80::1", "fe80::1%eth0", "::ffff:169.254.169.254"]],
  ["multicast", ["224.0.0.1", "ff02::1"]],
  ["reserved", ["0.0.0.0", "0.1.2.3", "::", "192.0.0.192", "198.18.0.1", "240.0.0.1", "255.255.255.255"]],
  ["reserved", ["2002:7f00:1::", "2001::1", "64:ff9b:1::a00:1", "::8.8.8.8", "::ffff:0:a00:1", "fec0::1", "4000::1"]],
  ["reserved", ["168.63.129.16", "2001:db8::1", "not an address"]],
])("%s addresses are refused: %j", (kind, addresses) => {
  for (const address of addresses) expect(objectionTo(address, []), address).toBe(`a ${kind} address`);
});

test("public addresses pass, also through NAT64, unless they are the machine's own", () => {
  for (const address of ["8.8.8.8", "::ffff:8.8.8.8", "64:ff9b::808:808", "2606:4700::1111"]) {
    expect(objectionTo(address, ["172.32.0.1", "fe80::1"])).toBeUndefined();
    expect(objectionTo(address, ["8.8.8.8", "2606:4700:0::1111"])).toBe("an address of the server's machine");
  }
});

test("every spelling of an IPv4 address is judged as that address", () => {
  const octet = fc.oneof(fc.nat(255), fc.constantFrom(0, 10, 127, 169, 254, 192, 168));
  fc.assert(
    fc.property(fc.tuple(octet, octet, octet, octet), ([a, b, c, d]) => {
      const usual = `${a}.${b}.${c}.${d}`;
      const number = ((a * 256 + b) * 256 + c) * 256 + d;
      const octal = [a, b, c, d].map((part) => `0${part.toString(8)}`).join(".");
      const short = `${a}.${number % 2 ** 24}`;
      for (const host of [number, `0x${number.toString(16)}`, octal, short, `${usual}.`, `[::ffff:${usual}]`]) {
        expect(objectionTo(parseAuthority(`${host}:80`).host, [])).toBe(objectionTo(usual, []));
      }
    }),
    seeded,
  );
});

test("whatever a guest names as its destination is refused or safe to put in a request line", () => {
  const text = fc.string({ unit: fc.constantFrom(..."aZ09.:[]%@/\\ \r\n\0-_é。①x") });
  fc.assert(
    fc.property(text, (host) => {
      const destination = parseAuthority(`${host}:443`);
      if (!destination) return;
      expect(authority(destination)).toMatch(/^[\w.:[\]-]+$/);
      expect(parseAuthority(authority(destination))).toEqual(destination);
    }),
    { ...seeded, numRuns: 3000 },
  );
});

test("the allow list takes names and addresses, with spaces and a trailing comma", () => {
  expect(parseAllowList(" Git.Example.com.:443, 10.0.0.5:80,[FD00:0::5]:22,")).toEqual([
    { host: "git.example.com", port: 443 },
    { host: "10.0.0.5", port: 80 },
    { host: "fd00::5", port: 22 },
  ]);
});

test.each(["db", "db:0", "db:65536", "http://db:80", "*.example.com:443", "10.0.0.0/8:80", "::1:80", "a:1 b:2"])(
  "the allow list's error names the bad entry %s and the remedy",
  (entry) => {
    expect(() => parseAllowList(`ok:1,${entry}`)).toThrow(`"${entry}", which is not host:port. Give one name`);
  },
);
