import { z } from "zod";
import { parseHostPattern } from "./host-patterns.js";

/** `HOST` or `HOST:PORT`, where `*.example.com` is every name below that one, and an IPv6 address is in brackets. */
export const HostPattern = z
  .string()
  .max(270)
  .toLowerCase()
  .refine(
    (text) => parseHostPattern(text) !== undefined,
    "is not HOST, HOST:PORT or *.DOMAIN; leave out any scheme or path",
  );
