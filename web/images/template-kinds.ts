import type { Template } from "../../src/sdk/index.js";

export const templateKinds = [
  { kind: "own", title: "Your templates", has: ({ own, cache }: Template) => own && !cache },
  { kind: "others", title: "Shared by others", has: ({ own }: Template) => !own },
  { kind: "cached", title: "Cached dev container set-ups", has: ({ own, cache }: Template) => own && cache },
] as const;
