export const hidden = "***";
/** Hiding every `1` or `on` would leave nothing readable. */
export const shortestSecret = 4;

/** `NAME=`, `Header: ` or `--flag `, each with the whole name. */
const label = /(?<![\w.-])([\w.-]+)(=|: ?| +)/g;
const secretName = /(token|secret|passw(or)?d|key|auth|authorization|credentials?|[_-](pat|pass|pwd))$/i;
const value = /^(?:(?:Bearer|Basic) +)?(?:"([^"]*)"|'([^']*)'|([^\s&]+))/i;

/** Hides the password of any URL in the text, such as a database's among a command's arguments. */
export const withoutPasswords = (text: string) => text.replace(/(:\/\/[^\s/:@]*:)[^\s/]+@/g, `$1${hidden}@`);

/** The values in a command line that are labelled as credentials, the longest first. */
export function secretsAmong(words: string[]): string[] {
  const found = words.flatMap((word, at) => {
    const inside = [...word.matchAll(label)].flatMap(({ 0: whole, 1: name = "", 2: separator = "", index }) => {
      if (!secretName.test(name) || (!separator.trim() && !name.startsWith("-"))) return [];
      return value.exec(word.slice(index + whole.length))?.slice(1) ?? [];
    });
    const flag = words[at - 1] ?? "";
    const followsFlag = /^-[\w-]+$/.test(flag) && secretName.test(flag) && !word.startsWith("-");
    return followsFlag ? [word] : inside;
  });
  return found.filter((each) => each?.length >= shortestSecret).sort((a, b) => b.length - a.length);
}

/** A command line as it may be shown or logged. */
export function withoutSecrets(words: string[]): string[] {
  const secrets = secretsAmong(words);
  return words.map((word) => withoutPasswords(secrets.reduce((rest, each) => rest.replaceAll(each, hidden), word)));
}

/** For text that should be a bare name, where `NAME=value` is a common slip. */
export const withoutValue = (text: string) => withoutPasswords(text).replace(/=.*/s, `=${hidden}`);

/** The program alone, also where a whole command line was given in its place. */
export const programOf = (command: string) => withoutValue(command.trim().replace(/\s.*/s, " ..."));
