import type { BrokeredSecret, GuestPolicy, Traffic } from "../../sandbox/policy.js";

/** What a lead says first. */
export interface Greeting {
  /** Rises with each new lead. A node obeys none below the highest that it has heard. */
  epoch: number;
  homeId: string;
  /** By the lead's clock. */
  nowMs: number;
  /** The guests that may go on running. */
  keep: string[];
}

/** A secret goes with its value, or with why it has none. */
export interface SentPolicy extends Omit<GuestPolicy, "secrets"> {
  secrets: (Omit<BrokeredSecret, "value"> & { value?: string; whyNone?: string })[];
}

/** What a node tells the lead unasked. */
export type Notices = {
  traffic(traffic: Traffic): void;
  /** A guest has connected to its door. */
  knock(guest: string, handle: number): void;
};

export function toSend({ secrets, ...policy }: GuestPolicy): SentPolicy {
  const send = ({ name, placeholder, hosts, methods, paths, value }: BrokeredSecret) => {
    const terms = { name, placeholder, hosts, methods, paths };
    try {
      return { ...terms, value: value() };
    } catch (error) {
      return { ...terms, whyNone: (error as Error).message };
    }
  };
  return { ...policy, secrets: secrets.map(send) };
}

export function received({ secrets, ...policy }: SentPolicy): GuestPolicy {
  const receive = ({ value, whyNone, ...terms }: SentPolicy["secrets"][number]) => ({
    ...terms,
    value() {
      if (value === undefined) throw new Error(whyNone);
      return value;
    },
  });
  return { ...policy, secrets: secrets.map(receive) };
}
