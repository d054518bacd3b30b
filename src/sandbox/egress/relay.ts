import { Agent, type ClientRequest, type IncomingMessage, type ServerResponse, request as send } from "node:http";
import { finished } from "node:stream/promises";
import { unchanged } from "../broker/answers.js";
import type { Broker } from "../broker/broker.js";
import type { Site } from "../broker/site.js";
import type { GuestConnection } from "./connections.js";
import { authority } from "./destination.js";
import type { Dialler } from "./dialler.js";
import { largeLength, passLargeBody } from "./large-body.js";
import { hasBody, inPairs, MAX_HEADER_BYTES, onwardHeaders, targetOf } from "./messages.js";
import { asRefusal, Refusal, refuseRequest, upstreamRefusal } from "./refusal.js";
import type { Routes } from "./routes.js";
import { reset } from "./splice.js";
import { authorizationFor, speaksHttp } from "./upstream.js";

/** Node reads pipelined requests as fast as they come. This much holds about 80 of apt's, which sends 10 ahead. */
const MAX_WAITING_BYTES = 256 * 1024;

/** Relays the HTTP requests of one guest connection, one at a time, over one onward connection. */
export class Relay {
  private unanswered = 0;
  private waitingBytes = 0;
  private turn = Promise.resolve();
  private onward?: { host: string; agent: Agent; request?: ClientRequest };

  constructor(
    readonly connection: GuestConnection,
    private readonly routes: Routes,
    private readonly dialler: Dialler,
    private readonly broker: Broker,
    /** Where they all go, inside a tunnel that the broker has opened. */
    readonly site?: Site,
  ) {
    connection.signal.addEventListener("abort", () => this.hangUp());
    connection.socket.once("end", () => this.passOnEnd());
  }

  get idle(): boolean {
    return this.unanswered === 0;
  }

  enqueue(request: IncomingMessage, response: ServerResponse): void {
    const bytes = memoryFor(request);
    this.unanswered++;
    this.waitingBytes += bytes;
    if (this.waitingBytes > MAX_WAITING_BYTES) {
      this.connection.destroy();
      return;
    }
    this.turn = this.turn.then(async () => {
      if (this.connection.signal.aborted) return;
      try {
        await this.relay(request, response);
      } catch (error) {
        this.hangUp();
        if (response.headersSent) reset(this.connection.socket);
        else refuseRequest(response, asRefusal(error, `get an answer from ${request.headers.host?.slice(0, 260)}`));
      }
      // An answer may come before the whole body has gone. The rest is dropped, to reach the next request.
      request.unpipe().resume();
      await finished(response).catch(() => {});
      if (!this.site) this.connection.to = undefined;
      this.unanswered--;
      this.waitingBytes -= bytes;
    });
  }

  hangUp(): void {
    this.onward?.agent.destroy();
    this.onward = undefined;
  }

  private async relay(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { site } = this;
    const target = site?.targetOf(request) ?? targetOf(request);
    const route = site?.route ?? (await this.routes.routeTo(this.connection, target.to, "http"));
    const brokerage = site?.brokerage ?? this.broker.brokerageFor(this.connection, target.to);
    const own = onwardHeaders(request, target);
    const headers = brokerage?.request(request, target.path, own) ?? own;
    const upstream = !site && route.upstream && speaksHttp(route.upstream) ? route.upstream : undefined;
    if (upstream && request.method === "TRACE") {
      throw new Refusal(405, "TRACE would echo the server's request to its upstream proxy. Use another method.");
    }

    if (this.onward?.host !== target.host) this.hangUp();
    this.onward ??= { host: target.host, agent: new Agent({ keepAlive: true }) };
    const onward = this.onward;
    onward.agent.createConnection = (_options, done) => {
      const opening = upstream
        ? this.dialler.toUpstream(this.connection, route.to, upstream)
        : (site?.open() ?? this.dialler.toDestination(this.connection, route));
      opening.then(
        (socket) => done?.(null, socket.once("end", socket.destroySoon)),
        (error) => done?.(error, undefined as never),
      );
      return undefined;
    };

    const sent = send({
      agent: onward.agent,
      method: request.method,
      path: upstream ? `http://${target.host}${target.path}` : target.path,
      headers: [...headers, ...(upstream ? authorizationFor(upstream) : [])],
      maxHeaderSize: MAX_HEADER_BYTES,
    });
    sent.once("socket", () => brokerage?.sending());
    onward.request = sent.once("finish", () => this.passOnEnd());
    if (hasBody(request)) request.pipe(sent);
    else sent.end();

    let answer: IncomingMessage;
    try {
      answer = await new Promise((resolve, reject) =>
        sent.on("response", resolve).on("error", reject).on("close", reject),
      );
    } catch (error) {
      // The far side may close an idle connection just as it is used again.
      const repeatable = !hasBody(request) && (request.method === "GET" || request.method === "HEAD");
      if (!sent.reusedSocket || !repeatable || this.connection.signal.aborted) throw error;
      this.hangUp();
      return this.relay(request, response);
    }

    const status = answer.statusCode ?? 0;
    // Squid's error pages quote the request that it got.
    if (status === 407 || (upstream?.credentials && answer.headers["x-squid-error"])) {
      throw upstreamRefusal(status, authority(target.to));
    }
    response.sendDate = false;
    const passed = brokerage?.answer(answer, request.method) ?? unchanged(answer);
    response.writeHead(status, passed.statusMessage, passed.headers);
    if (!brokerage && request.method === "GET" && (status === 200 || status === 206) && largeLength(answer)) {
      await passLargeBody(answer, response, this.connection.socket);
      response.end();
      return this.hangUp();
    }
    if (answer.headers["content-length"] === undefined) response.flushHeaders();
    passed.body.pipe(response, { end: false });
    await finished(passed.body);
    response.addTrailers(inPairs(passed.trailers()));
    response.end();
    onward.request = undefined;
    if (!sent.writableFinished) this.hangUp();
  }

  /** A guest that has stopped sending may be waiting or gone. The far side gets the same sign, after the last request. */
  private passOnEnd(): void {
    const sent = this.onward?.request;
    if (this.connection.socket.readableEnded && this.unanswered === 1 && sent?.writableFinished) sent.socket?.end();
  }
}

/** Roughly what a waiting request holds: its objects, its strings and the part of its body that Node reads ahead. */
function memoryFor(request: IncomingMessage): number {
  const strings = [request.url ?? "", ...request.rawHeaders].reduce((sum, text) => sum + text.length + 32, 0);
  return 2560 + strings + (hasBody(request) ? request.readableHighWaterMark : 0);
}
