// Prepares a project once, tries a different fix in each of three forks, and runs the test in all of them.
import { Coppice } from "coppice";

const fixes = ["a - b", "a + b", "a * b"];

const coppice = new Coppice();
const project = await coppice.create();
await project.files.write("test.mjs", 'import { add } from "./add.mjs"; process.exit(add(2, 3) === 5 ? 0 : 1);');
const forks = await project.forkMany(fixes.length);
try {
  await Promise.all(forks.map((fork, n) => fork.files.write("add.mjs", `export const add = (a, b) => ${fixes[n]};`)));
  const { results } = await coppice.batches.run([{ workspaces: `${project.name}-*`, argv: ["node", "test.mjs"] }]);
  for (const [n, fork] of forks.entries()) {
    const result = results.find(({ workspace }) => workspace.id === fork.id);
    console.log(`${fixes[n]}: ${result?.outcome?.exit_code === 0 ? "passes" : "fails"}`);
  }
} finally {
  await Promise.all([project, ...forks].map((workspace) => workspace.delete()));
}
