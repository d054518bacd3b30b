import type { Tool } from "../tool.js";

export const codeTools: Tool[] = [];
