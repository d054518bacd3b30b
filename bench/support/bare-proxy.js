// The least that a reverse proxy in Node can be. It takes the app's port, and prints its own.
import { Agent, createServer, request } from "node:http";

const port = Number(process.argv[2]);
const agent = new Agent({ keepAlive: true });

const server = createServer((asked, response) => {
  const { method, url: path, headers } = asked;
  const sent = request({ agent, host: "127.0.0.1", port, method, path, headers }, (answer) =>
    answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
  );
  asked.pipe(sent.on("error", () => response.destroy()));
}).listen(0, "127.0.0.1", () => console.log(server.address().port));
