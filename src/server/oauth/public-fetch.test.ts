import { expect, test } from "vitest";
import { mayReach } from "./public-fetch.js";

const to = { host: "client.example", port: 443 };

test("a stranger's name leads only to public addresses of other machines", () => {
  const inner = ["127.0.0.1", "::1", "10.0.0.5", "169.254.1.1", "::ffff:192.168.0.1", "64:ff9b::a00:5", "fd00::1"];
  expect([...inner, "8.8.4.4", "8.8.8.8"].filter((address) => mayReach(to, address, [], ["8.8.4.4"]))).toEqual([
    "8.8.8.8",
  ]);
});

test("a listed name or address is reached on its port alone", () => {
  const given = (host, port) => mayReach(to, "10.0.0.5", [{ host, port }], []);
  expect([given("client.example", 443), given("10.0.0.5", 443)]).toEqual([true, true]);
  expect([given("client.example", 8443), given("10.0.0.6", 443)]).toEqual([false, false]);
});
