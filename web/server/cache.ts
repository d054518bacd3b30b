import { QueryClient } from "@tanstack/react-query";
import { Refusal } from "../../src/contract/errors.js";

/**
 * Views stay live by asking again, and only while their tab is seen. A standing stream would take one of the six
 * connections that a browser allows to a server without HTTP/2, across all tabs.
 */
export const cache = new QueryClient({
  defaultOptions: {
    queries: {
      retry: false,
      // To a browser that is offline, a server on loopback is still there.
      networkMode: "always",
      refetchInterval: ({ state: { error } }) => (error instanceof Refusal && error.status < 500 ? false : 2000),
    },
    mutations: { networkMode: "always" },
  },
});
