import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import { text } from "node:stream/consumers";
import { sh } from "./fill.js";

const { deepEqual: same, rejects } = assert;

/** Resolves to what is wrong with a home that `fill` made. It can be run again on the same home. */
export async function check({ as, url }, { ids, tokens, link, image }) {
  const owner = as();
  const [app, fork] = [ids.app, ids.fork].map((id) => owner.workspace(id));
  const checks = {
    async workspaces() {
      const found = (await owner.list()).map(({ id, name, state, parent_id }) => [id, name, state, parent_id]);
      same(found, [
        [ids.app, "app", "paused", null],
        [ids.fork, "fork", "paused", ids.app],
        [ids.archived, "archived", "archived", ids.fork],
      ]);
    },
    async files() {
      same(await sh(app, "cat link; ls replaced; test ! -e doomed; tool"), "second\nnew\ntool");
      same(await sh(app, "stat -c '%a %u' /usr/local/bin/tool"), "750 0");
    },
    forks: async () => same(await sh(fork, "cat note; ls replaced"), "forked\nnew"),
    async snapshots() {
      same((await app.snapshots()).find(({ label }) => label === "first")?.id, ids.snapshot);
      const past = await app.fork("past", { snapshot: "first" });
      same(
        await sh(past, "cat note; ls doomed replaced/*").finally(() => past.delete()),
        "first\ndoomed\nreplaced/old",
      );
    },
    async jobs() {
      const said = { 1: "", 2: "" };
      const onOutput = (fd, data) => {
        said[fd] += Buffer.from(data);
      };
      const { exit_code } = await app.job(ids.job).follow({ onOutput });
      same([exit_code, said], [3, { 1: "said\n", 2: "complained\n" }]);
    },
    async secrets() {
      // Output is masked, so the guest compares.
      await sh(fork, '[ "$WRITTEN" = "a written value" ]; [ -n "$BROKERED" ]; [ "$BROKERED" != "a brokered value" ]');
      same((await owner.secrets.list()).find(({ name }) => name === "BROKERED")?.hosts.length, 1);
      same((await owner.secrets.rotateKey()).unreadable, 0);
    },
    network: async () => same((await fork.network.status()).policy.hosts, ["api.example.com"]),
    async accounts() {
      same(await sh(as(tokens.member).workspace("app"), "cat note"), "member");
      await rejects(as(tokens.member).workspace(ids.app).status(), { name: "Refusal" });
    },
    async keys() {
      for (const token of [tokens.viewer, tokens.biscuit]) await as(token).workspace(ids.app).status();
      await rejects(as(tokens.viewer).workspace(ids.app).run(["true"]), { status: 403 });
      await rejects(as(tokens.revoked).list(), { status: 401 });
    },
    async "links and services"() {
      const [share] = await app.ports();
      same(share?.token, link);
      const [answer] = await once(get(url, { headers: { host: new URL(share.url).host } }), "response");
      same(await text(answer), "second\n");
    },
  };
  const noteAndMark = 'read -r note <note; echo "$note $MARK"';
  const imageChecks = {
    async images() {
      const member = as(tokens.member);
      same(
        (await member.images.list()).map(({ name, digest }) => [name, digest]),
        [["tiny:1", image.digest]],
      );
      same(await sh(member.workspace(image.workspace), noteAndMark), "later tiny");
    },
    async templates() {
      const made = await as(tokens.member).create({ template: image.template });
      same(await sh(made, noteAndMark).finally(() => made.delete()), "saved tiny");
    },
  };
  const faults = [];
  for (const [name, run] of Object.entries({ ...checks, ...(image && imageChecks) }))
    await run().catch(({ message }) => faults.push(`${name}: ${message}`));
  return faults;
}
