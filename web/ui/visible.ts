/** Spells out the characters that cannot be seen, or that would show the text around them in another order. */
export const visible = (text: string) =>
  text.replace(/(?!\t)[\p{Cc}\p{Bidi_Control}\u2028\u2029\ufeff]/gu, (raw) =>
    raw === "\r" ? "<CR>" : `<U+${raw.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}>`,
  );

/** For text of several lines, such as a script or a message. */
export const visibleLines = (text: string) => text.split(/\r?\n/).map(visible).join("\n");
