import type { IncomingMessage } from "node:http";
import type { Transform } from "node:stream";
import { isLoopbackHost } from "../egress/addresses.js";
import type { GuestConnection } from "../egress/connections.js";
import { authority, type Destination } from "../egress/destination.js";
import { inPairs } from "../egress/messages.js";
import type { Meter } from "../egress/meter.js";
import type { Policies } from "../egress/policies.js";
import { Denial, Refusal } from "../egress/refusal.js";
import type { BrokeredSecret } from "../policy.js";
import { type Answer, acceptableEncodings, scrubbed } from "./answers.js";
import { Echoes } from "./echoes.js";
import { scrubbedFrames } from "./frames.js";
import { scrubbedPieces } from "./other-protocol.js";
import { type Header, methodsOf, outOfScope } from "./scope.js";

/** These would bring an answer in parts, or compressed in a way that is not undone. */
const UNCHECKABLE = /^(accept-encoding|range|if-range|request-range|sec-websocket-extensions)$/i;
/** A front server may choose a virtual host by these. */
const HOST_OVERRIDE = /^(forwarded|x[-_](host|(forwarded|original)[-_](host|server)|http[-_]host[-_]override))$/i;
const BASIC = /^(basic\s+)([\w+/=-]+)$/i;

export interface BrokerParts {
  policies: Policies;
  meter: Meter;
  /** Counts values sent, by any guest. After each, a stream that is already open might echo a value new to it. */
  sent: { count: number };
}

/** Changes the requests and answers between one connection of a guest and a host of its secrets. */
export class Brokerage {
  private readonly echoes = new Echoes(() => this.refresh());
  private readAt = -1;
  private unsent: string[] = [];

  constructor(
    private readonly parts: BrokerParts,
    private readonly connection: GuestConnection,
    private readonly to: Destination,
    private readonly isSecure: boolean,
  ) {}

  /** `onward` and the result are alternating names and values. */
  request({ method = "", headers: own }: IncomingMessage, target: string, onward: string[]): string[] {
    let headers = inPairs(onward).filter(([name]) => !UNCHECKABLE.test(name));
    if (methodsOf(method, target, headers).some((used) => /^TRAC[EK]$/.test(used))) {
      throw this.denial(`TRACE to ${authority(this.to)} is refused: it would echo a secret. Use another method.`);
    }
    const maySend = this.isSecure || isLoopbackHost(this.to.host);
    const texts = headers.slice(1).flatMap(([, text]) => [text, basicIn(text) ?? ""]);
    const secrets = this.secrets();
    const used = secrets.filter(({ placeholder }) => maySend && texts.some((text) => text.includes(placeholder)));
    for (const secret of used) {
      const reason = outOfScope(secret, { method, target, headers });
      if (reason) throw this.denial(`the secret ${secret.name} ${reason}. Its owner can change that.`);
    }
    if (used.length > 0) headers = headers.filter(([name]) => !HOST_OVERRIDE.test(name));
    for (const secret of used) headers = this.put(secret, headers);
    this.unsent = used.map(({ name }) => name);
    this.parts.sent.count += used.length;
    this.learn(secrets.filter((secret) => !used.includes(secret)));
    return [...headers.flat(), "Accept-Encoding", acceptableEncodings(own["accept-encoding"]?.toString())];
  }

  /** The latest request has a connection, and so its secrets count as used. */
  sending(): void {
    for (const name of this.unsent.splice(0)) this.connection.secretsUsed.set(name, this.to);
  }

  answer(answer: IncomingMessage, method: string | undefined): Answer {
    this.refresh();
    return scrubbed(answer, method, this.echoes);
  }

  /** For what the server sends after it has agreed to an upgrade. */
  upgraded({ headers }: IncomingMessage): Transform {
    if (headers.upgrade?.toLowerCase() === "websocket") return scrubbedFrames(this.echoes);
    throw new Refusal(502, "the server changed to a protocol that cannot be checked for secrets. Only WebSocket can.");
  }

  otherProtocol(): Transform {
    return scrubbedPieces((piece) => {
      this.refresh();
      return this.echoes.fromBytes(piece);
    });
  }

  private put(secret: BrokeredSecret, headers: Header[]): Header[] {
    const { name, placeholder } = secret;
    const value = readValue(secret);
    this.echoes.addValue(value, placeholder);
    const bytes = Buffer.from(value).toString("latin1");
    const fill = (text: string) => text.replaceAll(placeholder, () => bytes);
    return headers.map(([header, text]) => {
      if (header === "Host") return [header, text];
      const basic = basicIn(text);
      if (basic?.includes(placeholder)) {
        const encoded = Buffer.from(fill(basic), "latin1").toString("base64");
        this.echoes.addBasic(encoded, placeholder);
        return [header, text.replace(BASIC, (_, scheme) => scheme + encoded)];
      }
      if (text.includes(placeholder) && /[^\t -~\x80-\xff]/.test(bytes)) {
        throw new Refusal(
          502,
          `the secret ${name} holds a line break or a control character, which a header cannot. Its owner can rotate it.`,
        );
      }
      return [header, fill(text)];
    });
  }

  private secrets(): BrokeredSecret[] {
    return this.parts.policies.secretsFor(this.connection.guestId, this.to);
  }

  private refresh(): void {
    if (this.readAt !== this.parts.sent.count) this.learn(this.secrets());
  }

  private learn(secrets: BrokeredSecret[]): void {
    this.readAt = this.parts.sent.count;
    for (const secret of secrets) {
      try {
        this.echoes.addValue(secret.value(), secret.placeholder);
      } catch {
        // A secret with no value fails only the requests that use it.
      }
    }
  }

  private denial(message: string): Denial {
    const denial = new Denial(this.to, message);
    this.parts.meter.refused(this.connection.guestId, denial);
    return denial;
  }
}

function basicIn(text: string): string | undefined {
  const encoded = BASIC.exec(text)?.[2];
  return encoded && Buffer.from(encoded, "base64").toString("latin1");
}

function readValue(secret: BrokeredSecret): string {
  try {
    return secret.value();
  } catch (error) {
    throw new Refusal(502, `the secret ${secret.name} has no value to send: ${(error as Error).message}`);
  }
}
