const most = 4;

/** Names for one line of a row. */
export function someOf(names: string[]): string {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}
