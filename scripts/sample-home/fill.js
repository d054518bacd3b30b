import assert from "node:assert/strict";
import { tinyImage } from "./tiny-image.js";

export async function sh(workspace, script) {
  const { exit_code, stdout, stderr } = await workspace.run(["sh", "-ec", script]);
  assert.equal(exit_code, 0, `${script}\n${stderr}`);
  return stdout.trim();
}

const webServer = 'require("http").createServer((_, out) => out.end(require("fs").readFileSync("note"))).listen(3000)';

/** Resolves to nothing where the release has no images, or the machine no tools for them. */
async function fillImages(client) {
  const image = await client.images
    ?.import(tinyImage(), "tiny:1")
    .catch((error) => (error.code === "image_tools_missing" ? undefined : Promise.reject(error)));
  if (!image) return undefined;
  const boxed = await client.create({ name: "boxed", image: image.name });
  await sh(boxed, "echo saved >note");
  await client.templates.save("prepared", boxed.id);
  await sh(boxed, "echo later >note");
  return { digest: image.digest, workspace: boxed.id, template: "prepared" };
}

/** Fills a new home, and resolves to what `check` needs. Later releases check what this one built, so only add. */
export async function fill({ as }) {
  const owner = as();
  await owner.secrets.add({ name: "WRITTEN", value: "a written value", written: true });
  await owner.secrets.add({ name: "BROKERED", value: "a brokered value", hosts: ["api.example.com"] });
  const network = { mode: "allowlist", hosts: ["api.example.com"] };
  const app = await owner.create({ name: "app", secrets: ["WRITTEN", "BROKERED"], network });

  await sh(app, "echo first >note; mkdir replaced; touch doomed replaced/old");
  await sh(app, "printf '#!/bin/sh\\necho tool' >/usr/local/bin/tool; chmod 750 /usr/local/bin/tool");
  const snapshot = await app.snapshot("first");
  await app.pause();
  // A whiteout and an opaque directory, in a layer above the first.
  await sh(app, "echo second >note; rm -r doomed replaced; mkdir replaced; touch replaced/new; ln -s note link");
  const job = await app.run(["sh", "-c", "echo said; echo complained >&2; exit 3"]);
  await app.services.set({ name: "web", argv: ["node", "-e", webServer], port: 3000 });
  const link = await app.expose(3000, { access: "public" });

  const fork = await app.fork("fork");
  await sh(fork, "echo forked >note");
  const archived = await fork.fork("archived");
  await archived.archive({ pause: true });

  const viewer = await owner.keys.create({ role: "viewer", workspaces: ["app"], label: "viewer" });
  const revoked = await owner.keys.create({ role: "owner" });
  await owner.keys.revoke(revoked.key_id);
  const { credential } = await owner.users.add("member");
  await sh(await as(credential).create({ name: "app" }), "echo member >note");

  return {
    ids: { app: app.id, fork: fork.id, archived: archived.id, snapshot: snapshot.id, job: job.exec_id },
    tokens: { member: credential, viewer: viewer.key, revoked: revoked.key, biscuit: await app.token() },
    link: link.token,
    image: await fillImages(as(credential)),
  };
}
