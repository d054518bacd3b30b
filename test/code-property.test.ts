import fc from "fast-check";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { applyChanges } from "../src/sdk/tree/apply.js";
import { pushTree } from "../src/sdk/tree/push.js";
import { gitFiles, gitState, listing, project } from "./support/projects.js";
import { sh, startServer } from "./support/server.js";

let server;
beforeAll(async () => {
  server = await startServer();
  vi.stubEnv("COPPICE_HOME", server.home);
});
afterAll(() => server.close());

const path = fc.constantFrom("a", "b b", "é\n", "d", "d/x", "d/y", "d/x/z", "e/f");
const edits = {
  text: 'room; { echo "$mark"; seq 12; } >"$p"',
  binary: 'room; printf "\\0%s" "$mark" >"$p"',
  link: 'room; ln -s "$mark" "$p"',
  top: '! plain || sed -i "1i$mark" "$p"',
  bottom: '! plain || echo "$mark" >>"$p"',
  mode: '! plain || chmod +x "$p"',
  remove: 'rm -rf "$p"',
  move: '! plain || mv "$p" "$p.$mark"',
  stage: 'git add -A -- "$p" 2>/dev/null || true',
  commit: "git add -A; git commit -q --allow-empty -m $mark",
};
const functions = `plain() { [ -f "$p" ] && [ ! -L "$p" ]; }
  room() { for up in "\${p%%/*}" "\${p%/*}"; do [ -d "$up" ] || rm -f "$up"; done; rm -rf "$p"; mkdir -p "$(dirname "$p")"; }`;

/** Each edit leaves a mark of its own, such as ours3x. */
const script = (side, minLength) =>
  fc
    .array(fc.tuple(fc.constantFrom(...Object.keys(edits), "top", "bottom", "text"), path), {
      minLength,
      maxLength: minLength + 8,
    })
    .map((steps) =>
      [functions, ...steps.map(([edit, p], at) => `p='${p}' mark=${side}${at}x; ${edits[edit]}`)].join("\n"),
    );

const marks = (side) =>
  `{ find . -name .git -prune -o -type l -printf '%l\\n' -o -type f -exec cat {} +; } | grep -ao '${side}[0-9]*x' | sort -u`;

test("any dirty tree arrives whole, and no edit of either side is lost on the way back", async () => {
  const property = fc.asyncProperty(
    script("base", 12),
    script("ours", 0),
    script("theirs", 2),
    async (base, ours, theirs) => {
      const home = project(server, `git init -q; ${base}`);
      const workspace = await server.client.create();
      const look = `${listing}; ${gitState}`;
      await pushTree(workspace, home);
      expect(await sh(workspace, look)).toBe(home.run(look));

      const theirMarks = await sh(workspace, `${theirs}; ${marks("theirs")}`);
      const [pushed, ourMarks, edited, git] = [listing, `${ours}; ${marks("ours")}`, listing, gitFiles].map(home.run);
      const { conflicts } = await applyChanges(workspace, { ...home, force: true });
      expect([marks("ours"), marks("theirs"), gitFiles].map(home.run)).toEqual([ourMarks, theirMarks, git]);
      const once = home.run(listing);
      if (edited === pushed) expect([conflicts, once]).toEqual([[], await sh(workspace, listing)]);
      await applyChanges(workspace, { ...home, force: true });
      expect(home.run(listing)).toBe(once);

      await pushTree(workspace, { ...home, force: true });
      expect(await sh(workspace, look)).toBe(home.run(look));
      await workspace.pause();
    },
  );
  await fc.assert(property, { seed: 4, numRuns: 5, endOnFailure: true });
});
