/** Reads the two forms that package.json's `engines` uses, `^20.19` and `>=22.12`, joined by `||`. */
export function satisfies(version, range) {
  const [major, minor] = version.split(".").map(Number);
  return range.split("||").some((part) => {
    const [, operator, leastMajor, leastMinor] = /^(\^|>=)(\d+)\.(\d+)$/.exec(part.trim());
    if (major === Number(leastMajor)) return minor >= Number(leastMinor);
    return operator === ">=" && major > Number(leastMajor);
  });
}
