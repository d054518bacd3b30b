import { useQuery } from "@tanstack/react-query";
import type { ComponentType } from "react";
import { Loaded } from "./states.js";

let made = 0;

/** A component whose script is fetched when it is first shown. */
export function onDemand<Props extends object>(load: () => Promise<ComponentType<Props>>) {
  const queryKey = ["script", made++];
  const queryFn = () =>
    load().catch((cause) => {
      throw new MissingScript("This part of the dashboard could not be loaded. The page reloads when it can.", {
        cause,
      });
    });
  // biome-ignore lint/correctness/noComponentHookFactories: it is called once for each part, at the top of a module
  return function OnDemand(props: Props) {
    const query = useQuery({ queryKey, queryFn, staleTime: "static", gcTime: Infinity, refetchInterval: false });
    return <Loaded query={query}>{(Component) => <Component {...props} />}</Loaded>;
  };
}

/** A browser never tries a failed module again, and an upgraded server has other ones: only a reload helps. */
export class MissingScript extends Error {}
