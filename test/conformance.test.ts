import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { listenInFront } from "./conformance/front.js";
import { canRunSuite, installSuite } from "./conformance/suite.js";
import { modernRevision, shell } from "./support/mcp.js";
import { cannotRun, startServer } from "./support/server.js";

/** The suite calls tools of its own by name. Each of these is played by a real tool that behaves as it asks. */
const standIns = {
  test_simple_text: { name: "list_environments", arguments: {} },
  test_error_handling: { name: "get_environment", arguments: { environment: "nowhere" } },
  test_tool_with_progress: {
    name: "run_command",
    arguments: { environment: "app", argv: shell("for step in 1 2 3 4 5 6 7 8; do echo $step; sleep 0.3; done") },
  },
};

const inBoth = [
  "tools-list",
  "tools-call-simple-text",
  "tools-call-error",
  "tools-call-with-progress",
  "dns-rebinding-protection",
];

const applicable = {
  "2025-11-25": [...inBoth, "server-initialize", "ping"],
  [modernRevision]: [...inBoth, "server-stateless", "server-sse-multiple-streams", "http-header-validation", "caching"],
};

const scenariosLeftOut = {
  "Coppice has no resources": /^(resources-|sep-2164-resource-not-found$)/,
  "Coppice has no prompts, nor their completion": /^(prompts-|completion-complete$)/,
  "Coppice does not declare logging": /^(logging-set-level|tools-call-with-logging)$/,
  "no tool asks the client for anything": /^(tools-call-(sampling|elicitation)$|elicitation-|input-required-result-)/,
  "Coppice's own tools answer with text alone": /^tools-call-(image|audio|embedded-resource|mixed-content)$/,
  "it looks for the schema of one of the suite's own tools": /^json-schema-2020-12$/,
  "no argument is mirrored in a header": /^http-custom-header-server-validation$/,
  "they need a session, and /mcp is stateless": /^server-(session-lifecycle|sse-polling|sse-multiple-streams)$/,
};

/** Within scenarios that apply. */
const checksLeftOut = {
  "Coppice has no prompts or resources": /^sep-2549-(prompts|resources)-|^sep-2575-server-sends-prompts-list-changed/,
  "no tool needs a capability of the client's":
    /^sep-2575-(server-rejects-undeclared-capability|missing-capability-http-400)$/,
  "no tool asks the client for anything": /^sep-2575-http-server-no-independent-requests-on-stream$/,
  "no tool logs": /^sep-2575-server-no-log-without-loglevel$/,
  "Coppice does not declare listChanged": /^sep-2575-server-sends-tools-list-changed/,
};

const isAmong = (reasons, name) => Object.values(reasons).some((pattern) => pattern.test(name));

describe("the official conformance suite", () => {
  if (!canRunSuite) return cannotRun("the conformance suite needs Node 22, or micromamba to get it");

  let runSuite;
  let server;
  let front;

  beforeAll(async () => {
    runSuite = await installSuite();
    server = await startServer();
    await server.client.create({ name: "app" });
    front = await listenInFront(server, standIns);
  }, 600_000);

  afterAll(async () => {
    front?.close();
    await server?.close();
  });

  describe.each(Object.entries(applicable))("in revision %s", (revision, scenarios) => {
    let results;
    beforeAll(async () => {
      results = await runSuite(front.url, revision, join(server.dir, revision));
    });

    test.each(scenarios)("%s passes, with no warning", (scenario) => {
      const checks = results[scenario].filter(({ id, status }) => status !== "INFO" && !isAmong(checksLeftOut, id));
      expect(checks.filter(({ status }) => status !== "SUCCESS")).toEqual([]);
      expect(checks).not.toEqual([]);
    });

    test("every other scenario has a reason to be left out", () => {
      const others = Object.keys(results).filter((name) => !scenarios.includes(name));
      expect(others.filter((name) => !isAmong(scenariosLeftOut, name))).toEqual([]);
    });
  });
});
