import { QueryClient } from "@tanstack/react-query";
import { isRefused } from "./refusal.js";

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
      refetchInterval: ({ state: { error } }) => (isRefused(error) ? false : 2000),
    },
    mutations: { networkMode: "always" },
  },
});
