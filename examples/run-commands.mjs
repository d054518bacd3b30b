// Makes a workspace, streams a command's output, and goes back to a snapshot after a mistake.
import { Coppice } from "coppice";

const workspace = await new Coppice().create();
try {
  await workspace.files.write("notes.txt", "worth keeping\n");
  await workspace.exec(["sh", "-c", "for n in 1 2 3; do echo step $n; done"], {
    onOutput: (_fd, data) => process.stdout.write(data),
  });

  await workspace.snapshot("before");
  await workspace.run(["rm", "notes.txt"]);
  console.log(`after rm, cat exits with ${(await workspace.run(["cat", "notes.txt"])).exit_code}`);

  await workspace.rewind("before");
  console.log(`after the rewind: ${(await workspace.run(["cat", "notes.txt"])).stdout.trim()}`);
} finally {
  await workspace.delete();
}
