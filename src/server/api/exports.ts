import type { Route } from "./route.js";

export const exportRoutes: Route[] = [];
