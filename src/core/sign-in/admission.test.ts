import { expect, test } from "vitest";
import { isAdmitted } from "./admission.js";

const person = (email, more = {}) => ({ iss: "https://id.example", sub: "1", email, email_verified: true, ...more });

test.for([
  ["team.example", person("A@Team.Example"), true],
  ["@team.example", person("a@team.example", { email_verified: "true" }), true],
  ["team.example", person("a@team.example", { email_verified: "false" }), false],
  ["team.example", person("a@team.example", { email_verified: undefined }), false],
  ["team.example", person("a@sub.team.example"), false],
  ["team.example", person("a@myteam.example"), false],
  ["team.example", person("a@team.example@other.example"), false],
  ["k@team.example", person("k@team.example"), true],
  ["k@team.example", person("\u212a@team.example"), false],
  ["group:dev", person(undefined, { groups: ["ops", "dev"] }), true],
  ["group:dev", person(undefined, { groups: "developers" }), false],
  ["*", person(undefined), true],
])("the rule %s, for %j, gives %s", ([rule, claims, admitted]) => {
  expect(isAdmitted([rule], claims)).toBe(admitted);
});
