/** A shell script that makes `tree`: `count` files of `bytes` each, a hundred to a directory. */
export function fillScript(count, bytes) {
  return `node -e '
    const { mkdirSync, writeFileSync } = require("fs");
    const data = Buffer.alloc(${bytes}, "x");
    for (let dir = 0; dir < ${count / 100}; dir++) {
      mkdirSync("tree/" + dir, { recursive: true });
      for (let file = 0; file < 100; file++) writeFileSync("tree/" + dir + "/" + file, data);
    }'`;
}
