import { expect, test } from "vitest";
import { outOfScope } from "./scope.js";

const scope = { methods: ["GET"], paths: ["/repos/mine", "/v1/"] };
const judge = (target, headers = [], method = "GET") => outOfScope(scope, { method, target, headers });

test.each([
  "/repos/mine",
  "/repos/mine/a.b/.well-known?next=../..",
  "/v1/@scope%2fname",
  "/v1/caf%C3%A9/a...b",
  "/v1/5%25",
])("%s is in scope", (target) => expect(judge(target)).toBeUndefined());

test.each([
  "/repos/mine-too",
  "/repos/mine%2f",
  "//repos/mine",
  "/other?/repos/mine",
  ...["..", "%2e%2E", ".%2e", "%252e%252e", "..;x", "..%00", "..%20", "%c0%ae%c0%ae", "%u002e%u002e", "%EF%BC%8E."].map(
    (dots) => `/repos/mine/${dots}/theirs`,
  ),
  "/repos/mine/..",
  "/repos/mine/a%2f..%2f..%2ftheirs",
  "/repos/mine/a\\..\\..\\theirs",
  "/repos/mine/a%5c..%5c..%5ctheirs",
  "/repos/mine/#/../../theirs",
])("%s is not", (target) => expect(judge(target)).toContain("only for paths under /repos/mine, /v1/"));

test("no override gets round a method or a path", () => {
  expect(judge("/v1/", [], "POST")).toContain("only for GET requests, and this one is POST");
  expect(judge("/v1/?a=1&%5Fmethod=delete")).toContain("DELETE");
  for (const name of ["X-HTTP-Method-Override", "x_http_method", "X-Method-Override"]) {
    expect(judge("/v1/", [[name, "put"]])).toContain("PUT");
  }
  expect(judge("/v1/", [["X-Original-URL", "/admin"]])).toContain("another path");
});
