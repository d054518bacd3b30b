import type { Machine } from "../../sandbox/machine.js";
import type { Store } from "../store/store.js";
import type { Layers } from "../workspaces/layers.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import type { Workspaces } from "../workspaces/workspaces.js";

export class Exports {
  constructor(
    readonly parts: { store: Store; machine: Machine; lifecycle: Lifecycle; layers: Layers; workspaces: Workspaces },
  ) {}
}
