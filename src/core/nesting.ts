/** `JSON.parse` takes any depth, but most that walks its result would overflow the stack. */
export function isDeeper(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || !value) return false;
  return depth === 0 || Object.values(value).some((inner) => isDeeper(inner, depth - 1));
}
