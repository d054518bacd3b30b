import type { Route } from "./route.js";

export const externalRoutes: Route[] = [];
