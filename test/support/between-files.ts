import { afterAll, vi } from "vitest";

// A worker runs one file after another.
afterAll(() => void vi.useRealTimers().unstubAllEnvs());
