import { navigate, useSearch } from "wouter/use-browser-location";

/** A piece of a view's state that is kept in its URL, so that a reload and a shared link keep it. */
export function useUrlState(name: string, otherwise = ""): [string, (value: string) => void] {
  // wouter's useSearchParams decodes twice, which turns a file named `a%20b` into another.
  const params = new URLSearchParams(useSearch());
  function set(value: string) {
    const next = new URLSearchParams(location.search);
    if (value === otherwise) next.delete(name);
    else next.set(name, value);
    navigate(location.pathname + (next.size > 0 ? `?${next}` : ""), { replace: true });
  }
  return [params.get(name) ?? otherwise, set];
}
