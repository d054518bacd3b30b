import { useSearchParams } from "wouter";

/** A piece of a view's state that is kept in its URL, so that a reload and a shared link keep it. */
export function useUrlState(name: string, otherwise = ""): [string, (value: string) => void] {
  const [params, setParams] = useSearchParams();
  const set = (value: string) =>
    setParams(
      () => {
        const next = new URLSearchParams(location.search);
        if (value === otherwise) next.delete(name);
        else next.set(name, value);
        return next;
      },
      { replace: true },
    );
  return [params.get(name) ?? otherwise, set];
}
