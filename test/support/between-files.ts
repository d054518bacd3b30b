import { afterAll, vi } from "vitest";

// A worker runs one file after another. Each gets our own modules afresh, and shares only the libraries.
afterAll(() => void vi.useRealTimers().unstubAllEnvs().resetModules());
