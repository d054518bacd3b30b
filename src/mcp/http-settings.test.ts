import { expect, test } from "vitest";
import { httpSettings } from "./http-settings.js";

test("with no port there is no HTTP", () => {
  expect(httpSettings({ COPPICE_MCP_HTTP_HOST: "::1", COPPICE_MCP_HTTP_PORT: "" }, {})).toBeUndefined();
});

test("a flag wins over COPPICE_, which wins over REACHPAD_", () => {
  const env = { COPPICE_MCP_HTTP_PORT: "1", REACHPAD_MCP_HTTP_PORT: "2", REACHPAD_MCP_HTTP_TOKEN: "secret" };
  expect(httpSettings(env, {})).toEqual({ port: 1, host: "127.0.0.1", token: "secret", origins: [] });
  expect(httpSettings(env, { port: 0, host: "[::1]" })).toMatchObject({ port: 0, host: "::1" });
});

test("origins are taken as people write them", () => {
  const env = { COPPICE_MCP_ALLOWED_ORIGINS: "https://App.example:443/, http://localhost:5173," };
  expect(httpSettings(env, { port: 0 }).origins).toEqual(["https://app.example", "http://localhost:5173"]);
});

test.each([
  [{ COPPICE_MCP_HTTP_PORT: "http" }, {}, /MCP_HTTP_PORT is "http"/],
  [{ COPPICE_MCP_HTTP_PORT: "65536" }, {}, /up to 65535/],
  [{}, { host: "::1" }, /Give --port too/],
  [{ COPPICE_MCP_HTTP_TOKEN: "two words" }, { port: 0 }, /MCP_HTTP_TOKEN/],
  [{ COPPICE_MCP_ALLOWED_ORIGINS: "*" }, { port: 0 }, /holds "\*"/],
  [{ COPPICE_MCP_ALLOWED_ORIGINS: "localhost:5173" }, { port: 0 }, /whole origins/],
])("a setting that cannot work is named: %j %j", (env, flags, message) => {
  expect(() => httpSettings(env, flags)).toThrow(message);
});
