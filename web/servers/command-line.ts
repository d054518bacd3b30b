const piece = /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^\s'"\\]+)|(\s+)|(.)/gs;

/** The words of a line, by a POSIX shell's quoting. Nothing is expanded. It undoes `shellWords`. */
export function wordsOf(line: string): string[] {
  const words: string[] = [];
  let inWord = false;
  for (const [, single, double, escaped, bare, space, stray] of line.matchAll(piece)) {
    if (stray) throw new Error(`The command has a \`${stray}\` that nothing closes. Close it, or quote it.`);
    if (escaped === "\n") continue;
    const text = single ?? double?.replace(/\\(?:([$`"\\])|\n)/g, "$1") ?? escaped ?? bare;
    if (!space) words.push(`${inWord ? words.pop() : ""}${text}`);
    inWord = !space;
  }
  return words;
}
