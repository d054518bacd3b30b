import { defineConfig } from "vitest/config";
import usual, { heavy } from "../vitest.config.js";

export default defineConfig({ test: { ...usual.test, include: heavy, exclude: [] } });
