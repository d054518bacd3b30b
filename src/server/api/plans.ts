import type { Route } from "./route.js";

export const planRoutes: Route[] = [];
