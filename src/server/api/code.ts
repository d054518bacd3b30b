import type { Route } from "./route.js";

export const codeRoutes: Route[] = [];
