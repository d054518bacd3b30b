import type { Estop, Granted, LimitsChange, Plan, Usage } from "../contract/plans.js";
import { queryOf, type Transport } from "./transport.js";

const under = (user?: string) => (user === undefined ? "" : `/users/${encodeURIComponent(user)}`);

/** Limits, credits and the emergency stop. Naming a `user`, and every change, is for administrators. */
export class Plans {
  constructor(private readonly transport: Transport) {}

  /** An account's limits, what it uses of them, and its credits. */
  get(user?: string): Promise<Plan> {
    return this.transport.json(`${under(user)}/plan`);
  }

  /** Each limit is a number, `"unlimited"` or `"default"`. Those left out stay as they are. */
  setLimits(user: string, change: LimitsChange): Promise<Plan> {
    return this.transport.json(`${under(user)}/plan`, change);
  }

  /** An account with no cap gets one. A negative amount takes credits back. */
  grant(user: string, credits: number | "unlimited", note?: string): Promise<Granted> {
    return this.transport.json(`${under(user)}/credits/grant`, { credits, note });
  }

  usage({ user, days }: { user?: string | undefined; days?: number | undefined } = {}): Promise<Usage> {
    return this.transport.json(`${under(user)}/credits/usage${queryOf({ days })}`);
  }

  estop(): Promise<Estop> {
    return this.transport.json("/server/estop");
  }

  /** Resolves once every workspace is paused. None starts until `liftEstop`. */
  engageEstop(reason?: string): Promise<Estop & { paused: number }> {
    return this.transport.json("/server/estop", { reason });
  }

  liftEstop(): Promise<Estop> {
    return this.transport.json("/server/estop/lift", {});
  }
}
