import { textStart } from "../../contract/cut.js";
import type { Found, SearchRequest } from "../../contract/file-messages.js";
import { fileLimits } from "../../contract/files.js";
import { globExpression, quote } from "./glob.js";
import { fieldsOf, type Scripts } from "./scripts.js";

/**
 * Prints the files that git does not ignore, under `$1`. An empty repository stands in where there is none, or where
 * the directory is itself ignored; it is in /dev, which no snapshot keeps.
 */
const listUnignored = `
cd "$1"
git() { command git -c core.fsmonitor=false -c 'safe.directory=*' "$@"; }
{
  if [ "$(git rev-parse --is-inside-work-tree 2>&1)" != true ] || git check-ignore -q "$PWD"; then
    export GIT_DIR=/dev/shm/.coppice-git GIT_WORK_TREE=.
    mkdir -p $GIT_DIR/objects $GIT_DIR/refs
    [ -s $GIT_DIR/HEAD ] || echo 'ref: refs/heads/none' >>$GIT_DIR/HEAD
  fi
  git ls-files -z --cached --others --exclude-standard
} | xargs -0 -r sh -c '
  for name; do
    if [ -L "./$name" ]; then [ -n "$PATTERN" ] || printf "%s\\0" "$0/$name"
    elif [ -f "./$name" ]; then printf "%s\\0" "$0/$name"
    elif [ -d "./$name" ] && [ -e "./$name/.git" ]; then sh -ec "$LIST" sh "./$name" "$0/\${name%/}"
    fi
  done' "$2"
`;

/** In a UTF-8 locale grep takes a file in a legacy encoding for a binary, so binaries are sifted out first. */
const searchScript = `
need coreutils findutils grep
matching="env LC_ALL=C.UTF-8 grep -aP \${IGNORE_CASE:+-i}"
for expression in "$PATTERN" "$GLOB"; do
  said=$($matching -e "$expression" 2>&1 </dev/null) || [ $? -eq 1 ] || refuse "$said" 'Not a valid pattern'
done
if [ -d "$path" ]; then cd "$path"; printf 'directory\\0'; else need_file "$path"; printf 'file\\0'; fi
files() {
  if [ ! -d "$path" ]; then printf '%s\\0' "$path"
  elif [ -z "$ALL" ] && command -v git >/dev/null; then sh -ec "$LIST" sh . .
  elif [ -n "$PATTERN" ]; then find . -type f -print0
  else find . ! -type d -print0
  fi
}
files | $matching -z -e "$GLOB" | sort -zu | if [ -z "$PATTERN" ]; then head -z -n "$MOST"; else
  xargs -0 -r grep -lIZ -e '' | xargs -0 -r $matching -HnZ --no-group-separator -C "$CONTEXT" -e "$PATTERN" |
    cut -b -6000 | head -n "$MOST"
fi
`;

const outputBytes = 4 * 1024 * 1024;

/** `$` matches before a CRLF, and a leading `^` after a BOM, as they would in the text that a read shows. */
function lineExpression(pattern: string, isLiteral: boolean): string {
  return isLiteral ? quote(pattern) : `(*ANYCRLF)(?m)${pattern.replace(/^\^/, "^\uFEFF?+")}`;
}

export async function search(scripts: Scripts, request: SearchRequest): Promise<Found> {
  const { path, pattern, glob, offset, limit } = request;
  const most = fileLimits.searchResults;
  const variables = {
    LIST: listUnignored,
    PATTERN: pattern && lineExpression(pattern, request.literal),
    GLOB: glob && globExpression(glob),
    IGNORE_CASE: request.ignore_case,
    ALL: request.include_ignored,
    CONTEXT: request.context,
    MOST: most + 1,
  };
  const { data, isCut, stderr } = await scripts.output(searchScript, variables, outputBytes);
  const { fields, rest } = fieldsOf(data, 1);
  const prefix = path === "." ? "" : path.endsWith("/") ? path : `${path}/`;
  const pathOf = (printed: string) => (fields[0] === "file" ? path : prefix + printed.slice(2));

  const all: Found["results"] = [];
  for (const [, file = "", line, mark, text = ""] of rest.toString().matchAll(pattern ? printedLine : printedPath)) {
    const result = { path: pathOf(file), ...(line && { line: Number(line), ...shown(text) }) };
    if (all.push(mark === "-" ? { ...result, is_context: true } : result) > most) break;
  }
  const problems = problemsIn(stderr);
  return {
    results: all.slice(offset - 1, Math.min(offset - 1 + limit, most)),
    total: Math.min(all.length, most),
    complete: !isCut && all.length <= most && !problems,
    ...(problems && { problems }),
  };
}

function problemsIn(stderr: string): string {
  // Stopping at the limit kills grep, which xargs reports.
  const said = textStart(stderr.replace(/^xargs: .*signal 13\n/gm, ""), 1000);
  // grep ends at such a line, and does not go on to the next file.
  return /PCRE/.test(said)
    ? `The pattern takes too many steps, so the search gave up. Use a simpler one, with no repeat inside a repeat.\n${said}`
    : said;
}

const printedPath = /([^\0]*)\0/gy;
const printedLine = /([^\0]*)\0(\d{1,15})([:-])([^\n]*)\n/gy;

function shown(line: string) {
  const text = line.replace(/^\uFEFF|\r$/g, "");
  if (text.length <= fileLimits.searchLineLength) return { text };
  return { text: textStart(text, fileLimits.searchLineLength), is_cut: true };
}
