export const quote = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

const wildcards = new Map([
  ["**/", "(?:.*/)?"],
  ["**", ".*"],
  ["*", "[^/]*"],
  ["?", "[^/]"],
]);

function translate(glob: string): string {
  return glob.replace(/\*\*\/?|\{[^{}]*\}|\[[^\]]+\]|\\?./gsu, (token) => {
    if (token.length > 1 && token[0] === "{") return `(?:${token.slice(1, -1).split(",").map(translate).join("|")})`;
    // `[id]` is a set of letters, and also a directory's name in many web frameworks.
    if (token.length > 1 && token[0] === "[") return `(?:${token.replace(/^\[!/, "[^")}|${quote(token)})`;
    return wildcards.get(token) ?? quote(token.replace(/^\\(?=.)/s, ""));
  });
}

/** A Perl-compatible expression for the paths, each starting with `./`, that a glob matches. */
export function globExpression(glob: string): string {
  return `(?s)${glob.includes("/") ? "^\\./" : "/"}${translate(glob.replace(/^\.\//, ""))}\\z`;
}
