// Runs a web server as a service, gives it a link, and calls it through a local port, before and after a pause.
import { Coppice } from "coppice";

const app = 'require("http").createServer((_, response) => response.end("hello")).listen(3000)';

const coppice = new Coppice();
const workspace = await coppice.create();
try {
  await workspace.services.set({ name: "web", argv: ["node", "-e", app], port: 3000 });
  console.log(`link: ${(await workspace.expose(3000)).url}`);

  for (const moment of ["at first", "after a pause"]) {
    const forward = await coppice.forward(workspace.id, 3000);
    console.log(`${moment}: ${await (await fetch(`http://127.0.0.1:${forward.localPort}/`)).text()}`);
    forward.close();
    await workspace.pause();
  }
} finally {
  await workspace.delete();
}
