import type { Tool } from "../tool.js";

export const fileTools: Tool[] = [];
