import { buffer } from "node:stream/consumers";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { routes } from "../../src/server/api/api.js";
import { openApiDocument } from "../../src/server/api/openapi.js";
import { tarOf } from "../../test/support/oci-layout.js";
import { sh, startServer } from "../../test/support/server.js";
import { archiveOf } from "../support/images.js";
import { short } from "../support/run.js";
import { startDeadEnd } from "./dead-end.js";
import { oddText, spelledOut, valuesFor } from "./malformed.js";
import { check, mutate, mutations } from "./mutations.js";

const requestsPerRoute = short ? 8 : 60;
const answerMs = 30_000;
const document = openApiDocument(routes);

describe("malformed input gets no 500, and an answer in time", () => {
  const everyRoute = Object.entries(document.paths)
    .flatMap(([path, methods]) => Object.entries(methods).map(([method, route]) => [method.toUpperCase(), path, route]))
    .filter(([, path]) => path !== "/v1/server/stop");
  const statuses = {};
  let server;
  let deadEnd;
  let base;
  let uploads;
  beforeAll(async () => {
    deadEnd = await startDeadEnd();
    server = await startServer({ env: deadEnd.env });
    await server.client.users.add("other");
    await server.client.secrets.add({ name: "SECRET", value: "a long value", hosts: ["a.test"] });
    base = await server.client.create();
    await sh(
      base,
      "git init -q work; cd work; echo text >file; git add .; git -c user.name=a -c user.email=a@a.test commit -qm a",
    );
    await base.snapshot("label");
    uploads = [
      await buffer(base.files.downloadArchive(".git/refs")),
      await buffer(await server.client.exports.export(base.id)),
    ];
    await base.pause();
  });
  afterAll(() => {
    console.log(`${everyRoute.length} routes answered: ${JSON.stringify(statuses)}`);
    deadEnd.close();
    return server.close();
  });

  /** Real things for a request to name. Each route gets a workspace of its own to spoil. */
  async function knownTo(path) {
    const app = await base.fork();
    onTestFinished(() => Promise.all([server.client.plans.liftEstop(), app.delete().catch(() => {})]));
    const job = path.includes("{job}") ? (await app.run(["echo", "a"])).exec_id : "none";
    if (path.includes("{service}")) await app.services.set({ name: "web", argv: ["sleep", "600"] });
    if (path.includes("{server}"))
      await server.client.servers.add({ name: "web", transport: "stdio", command: "true", replace: true });
    const [workspace, file] = [[app.id], ["file", ".", "new"]];
    return {
      ...{ id: workspace, workspace, workspaces: workspace, against: [base.id], match: workspace, job: [job] },
      ...{ path: file, paths: file, remove: file, argv: ["true"], command: ["true"], transport: ["stdio"] },
      ...{ name: ["web", "SECRET"], service: ["web"], server: ["web"], secret: ["SECRET"], secrets: ["SECRET"] },
      ...{
        user: ["other", "root"],
        snapshot: ["label"],
        old_text: ["text"],
        pattern: ["t"],
        value: ["a value"],
        hosts: ["a.test"],
      },
      ...(path.startsWith("/v1/images") && { image: ["box"] }),
      files: ["a".repeat(40)],
    };
  }

  test.each(everyRoute)("%s %s", async (method, path, { parameters = [], requestBody }) => {
    const known = await knownTo(path);
    const values = (schema) => valuesFor(schema, document, known);
    const query = parameters.filter((each) => each.in === "query");
    const inPath = (name) =>
      fc.oneof(
        { weight: known[name] ? 8 : 0, arbitrary: fc.constant(known[name]?.[0]) },
        { weight: 1, arbitrary: oddText },
      );
    const json = requestBody?.content["application/json"];
    const input = fc.record({
      params: fc.record(
        Object.fromEntries(parameters.filter((each) => each.in === "path").map(({ name }) => [name, inPath(name)])),
      ),
      query: values({
        properties: Object.fromEntries(query.map(({ name, schema }) => [name, schema])),
        required: query.filter(({ required }) => required).map(({ name }) => name),
      }),
      body: json ? values(json.schema) : fc.tuple(fc.nat(uploads.length - 1), mutations),
      cutAt: fc.oneof({ weight: 15, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary: fc.nat(20) }),
    });
    const spelled = (value) => spelledOut(typeof value === "string" ? value : JSON.stringify(value)).toWellFormed();
    const answers = async ({ params, query, body, cutAt }) => {
      const filled = path.replace(/\{(\w+)\}/g, (_, name) =>
        encodeURIComponent(spelled(params[name])).replaceAll("%25", "%"),
      );
      const given = Object.entries(Object(query) === query ? query : {}).filter(([, value]) => value !== undefined);
      const url = `${server.url}${filled}?${new URLSearchParams(given.map((pair) => pair.map(spelled)))}`;
      // Node refuses a longer head before Coppice sees it.
      fc.pre(url.length < 15_000);
      // No other route fetches an image: those that name one refuse with image_not_found.
      if (path === "/v1/images/pull" && typeof body?.image === "string")
        body = { ...body, image: deadEnd.confined(spelledOut(body.image)) };
      const sent = json ? spelledOut(JSON.stringify(body)).slice(0, cutAt) : mutate(uploads[body[0]], body[1], 2 ** 20);
      const response = await fetch(url, {
        method,
        headers: { authorization: `Bearer ${server.token}` },
        body: method === "GET" ? undefined : sent,
        signal: AbortSignal.timeout(answerMs),
      });
      const said = await response.text();
      statuses[response.status] = (statuses[response.status] ?? 0) + 1;
      expect(said, server.log.slice(-1500)).not.toContain("internal_error");
      expect(response.status, said).not.toBe(500);
      if (!response.ok)
        expect(JSON.parse(said)).toMatchObject({ error: expect.any(String), remedy: expect.any(String) });
    };
    await check(fc.asyncProperty(input, answers), requestsPerRoute);
    expect(deadEnd.dialled, "hosts that the server tried to reach").toEqual([]);
  });

  test("a mutated OCI archive is stored whole, or refused as an image", async () => {
    const { images } = server.client;
    const layer = [{ path: "etc/" }, { path: "etc/note", content: "text" }, { path: "link", target: "etc/note" }];
    // Without tar's padding, where most changes would fall.
    const whole = archiveOf({ layers: [layer], gzip: false });
    const sound = whole.subarray(0, 512 * (Math.ceil((whole.findLastIndex(Boolean) + 1) / 512) + 2));
    const [before, outcomes] = [await images.list(), {}];
    const bring = (archive) =>
      images.import(archive, "mutated", { signal: AbortSignal.timeout(answerMs) }).then(() => images.remove("mutated"));
    await bring(sound);
    const survives = async (isInLayer, steps) => {
      // A layer that is changed before its digest is taken gets as far as the unpacking.
      const archive = isInLayer
        ? archiveOf({ layers: [mutate(tarOf(layer), steps, 2 ** 20)] })
        : mutate(sound, steps, 2 ** 20);
      const outcome = await bring(archive).then(
        () => "stored",
        (error) => (/^image_(damaged|wrong_platform)$/.test(error.code) ? error.code : Promise.reject(error)),
      );
      outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
      expect(await images.list()).toEqual(before);
    };
    await check(fc.asyncProperty(fc.boolean(), mutations, survives), short ? 6 : 100);
    console.log(`Mutated archives: ${JSON.stringify(outcomes)}`);
    if (!short) expect(outcomes).toHaveProperty("image_damaged");
  });
});
