// The little of nftables that guests need, for IPv4. The numbers are those of linux/netfilter/nf_tables.h.
import { addressBytes, bigEndian16 } from "./bytes.js";
import { attribute, message, NLM_F_APPEND, NLM_F_CREATE } from "./netlink.js";

/** Expressions, which run in turn until one does not match. */
type Step = Buffer[];
interface Field {
  base: number;
  offset: number;
}

const NFPROTO_IPV4 = 2;
const NFNL_SUBSYS_NFTABLES = 10;
const [BATCH_BEGIN, BATCH_END] = [16, 17];
const [NEWTABLE, NEWCHAIN, NEWRULE, DELRULE] = [0, 3, 6, 8];
const [NETWORK_HEADER, TRANSPORT_HEADER] = [1, 2];
const hooks = { prerouting: 0, output: 3 };

const text = (type: number, value: string) => attribute(type, Buffer.from(`${value}\0`));
const number = (type: number, value: number) => attribute(type, Buffer.of(value >> 24, value >> 16, value >> 8, value));
const data = (type: number, value: Buffer) => attribute(type, [attribute(1, value)]);
const expression = (name: string, ...settings: Buffer[]) => attribute(1, [text(1, name), attribute(2, settings)]);
const load = (register: number, value: Buffer) => expression("immediate", number(1, register), data(2, value));
const verdict = (code: number) =>
  expression("immediate", number(1, 0), attribute(2, [attribute(2, [number(1, code)])]));

export const fields = {
  protocol: { base: NETWORK_HEADER, offset: 9 },
  destination: { base: NETWORK_HEADER, offset: 16 },
  destinationPort: { base: TRANSPORT_HEADER, offset: 2 },
};

/** Matches a field that starts with these bytes. */
export const is = ({ base, offset }: Field, value: Buffer): Step => [
  expression("payload", number(1, 1), number(2, base), number(3, offset), number(4, value.length)),
  expression("cmp", number(1, 1), number(2, 0), data(3, value)),
];

/** Gives the packet, unchanged, to the transparent socket at this address. No match if there is none. */
export const tproxy = ({ host, port }: { host: string; port: number }): Step => [
  load(1, addressBytes(host)),
  load(2, bigEndian16(port)),
  expression("tproxy", number(1, NFPROTO_IPV4), number(2, 1), number(3, 2)),
];

export const drop: Step = [verdict(0)];
export const accept: Step = [verdict(1)];
export const resetTcp: Step = [expression("reject", number(1, 1))];

/** One transaction that makes the table, or replaces the rules of one that is there. */
export function tableBatch(name: string, chains: Record<keyof typeof hooks, Step[][]>): Buffer {
  const edge = (type: number) => message(type, 0, Buffer.of(0, 0, 0, NFNL_SUBSYS_NFTABLES));
  const change = (type: number, flags: number, ...settings: Buffer[]) =>
    message((NFNL_SUBSYS_NFTABLES << 8) | type, flags, Buffer.of(NFPROTO_IPV4, 0, 0, 0), text(1, name), ...settings);
  return Buffer.concat([
    edge(BATCH_BEGIN),
    change(NEWTABLE, NLM_F_CREATE),
    change(DELRULE, 0),
    ...Object.entries(hooks).flatMap(([chain, hook]) => [
      change(NEWCHAIN, NLM_F_CREATE, text(3, chain), attribute(4, [number(1, hook), number(2, 0)]), text(7, "filter")),
      ...chains[chain as keyof typeof hooks].map((rule) =>
        change(NEWRULE, NLM_F_CREATE | NLM_F_APPEND, text(2, chain), attribute(4, rule.flat())),
      ),
    ]),
    edge(BATCH_END),
  ]);
}
