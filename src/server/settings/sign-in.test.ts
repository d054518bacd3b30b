import { expect, test } from "vitest";
import { readerOf } from "./reader.js";
import { signInSettings } from "./sign-in.js";

const whole = {
  COPPICE_OIDC_ISSUER: "https://id.example",
  COPPICE_OIDC_CLIENT_ID: "coppice",
  COPPICE_OIDC_ALLOW: "team.example",
};

test.for([
  ["COPPICE_OIDC_ISSUER", ""],
  ["COPPICE_OIDC_ISSUER", "http://id.example"],
  ["COPPICE_OIDC_CLIENT_ID", ""],
  ["COPPICE_OIDC_ALLOW", ""],
  ["COPPICE_OIDC_ALLOW", "*.team.example"],
])("a provider with %s set to %j is refused by that name", ([name, value]) => {
  expect(() => signInSettings(readerOf({ ...whole, [name]: value }))).toThrow(name);
});

test("the URL of a provider's metadata stands for its issuer", () => {
  const env = { ...whole, COPPICE_OIDC_ISSUER: "https://id.example/team/.well-known/openid-configuration" };
  expect(signInSettings(readerOf(env)).provider.issuer.href).toBe("https://id.example/team");
});
