import type { Argument, Command, Option } from "commander";

/** What may stand at the cursor. */
export type Candidates = { word: string; about: string }[] | "workspaces" | "files";

/** `before` holds the words between `coppice` and the one at the cursor, `partial`. */
export function candidatesAfter(program: Command, before: string[], partial: string): Candidates {
  let command = program;
  let operands = 0;
  let awaited: Option | undefined;
  let optionsEnded = false;
  for (const word of before) {
    // bash splits `--name=value` in three.
    if (awaited) awaited = word === "=" ? awaited : undefined;
    else if (word === "--") optionsEnded = true;
    else if (word.startsWith("-") && !optionsEnded) {
      awaited = command.options.find(({ long, short, required }) => required && [long, short].includes(word));
    } else if (word !== "help" || operands > 0 || command.commands.length === 0) {
      const below = command.commands.find((each) => [each.name(), ...each.aliases()].includes(word));
      if (below && operands === 0) command = below;
      else operands++;
    }
  }

  const help = command.createHelp();
  if (awaited) return valuesOf(awaited, /<(.*)>/.exec(awaited.flags)?.[1] ?? "");
  if (partial.startsWith("-") && !optionsEnded) {
    return help.visibleOptions(command).flatMap(({ long, description }) => (long ? offer(long, description) : []));
  }
  if (command.commands.length > 0 && operands === 0) {
    return help.visibleCommands(command).map((each) => offer(each.name(), help.subcommandDescription(each)));
  }
  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[operands] ?? (last?.variadic ? last : undefined);
  return argument ? valuesOf(argument, argument.name()) : [];
}

const offer = (word: string, about = "") => ({ word, about });

/** The help's own words say what a value is. */
function valuesOf({ argChoices, description }: Argument | Option, name: string): Candidates {
  if (argChoices) return argChoices.map((word) => offer(word));
  if (name === "workspace" || (/^(name|from|into)$/.test(name) && /^the workspace\b(?!')/.test(description)))
    return "workspaces";
  return /^(file|dir|paths?)$/.test(name) ? "files" : [];
}

/**
 * Each asks `coppice completion SHELL -- WORDS...`, which prints a line for each candidate: the word, a tab and what it
 * is. A lone `:files` leaves it to the shell. No candidate is ever evaluated.
 */
export const scripts = {
  bash: `_coppice() {
  local word about
  COMPREPLY=()
  while IFS=$'\\t' read -r word about; do
    if [[ $word == :files ]]; then compopt -o default; else COMPREPLY+=("$word"); fi
  done < <(coppice completion bash -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -F _coppice coppice
`,
  zsh: `#compdef coppice
_coppice() {
  local -a found
  found=(\${(f)"$(coppice completion zsh -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if [[ $found == :files ]]; then _files; return; fi
  found=("\${(@)found/$'\\t'/:}")
  _describe coppice found
}
if [[ $funcstack[1] == _coppice ]]; then _coppice "$@"; else compdef _coppice coppice; fi
`,
  fish: `function __coppice_complete
  set -l words (commandline -opc)
  set -l partial (commandline -ct)
  set -l found (coppice completion fish -- $words[2..] "$partial" 2>/dev/null)
  if test "$found" = :files
    __fish_complete_path "$partial"
  else
    string join \\n -- $found
  end
end
complete -c coppice -f -a '(__coppice_complete)'
`,
};
