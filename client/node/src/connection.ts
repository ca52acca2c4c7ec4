// Makes gRPC calls, and repeats those that it may.

import { randomUUID } from "node:crypto";
import type { ClientHttp2Session, OutgoingHttpHeaders } from "node:http2";
import { setTimeout as sleep } from "node:timers/promises";

import { Backoff } from "./backoff";
import { Channel } from "./channel";
import { type Endpoint, endpointOf, headersFor } from "./endpoint";
import { TensiftError } from "./errors";
import { exchange } from "./exchange";
import { absent, explain, type Failure, inDoubt } from "./failures";
import { methodNamed, type Piece } from "./messages";
import type { Receiver } from "./reply";
import type { ClientOptions } from "./types";
import { type Pace, Upload } from "./upload";

/** A server takes only so many calls on one channel, and the next would wait for a watch to end. */
const WATCHES_ON_ONE_CHANNEL = 64;

/** No timer waits longer, so a longer timeout is none. */
export const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/** What all the gRPC calls behind one of the client's calls share. */
export interface Terms {
  /** On the clock of performance.now, or Infinity. */
  deadline: number;
  signal?: AbortSignal;
  writes: boolean;
  /** It waits for a change, so its retries are not counted. */
  endless?: boolean;
}

export interface Call<Message, Result> extends Terms {
  method: string;
  request: object;
  /** Those that follow the request of an upload. */
  pieces?: Piece[];
  /** Called for each attempt. */
  receiver(): Receiver<Message, Result>;
}

export class Connection {
  readonly #address: string;
  readonly #retries: number;
  readonly #endpoint: Endpoint;
  readonly #headers: OutgoingHttpHeaders;
  readonly #channel: Channel;
  readonly #watchChannels: Channel[] = [];
  /** One for each call in flight. */
  readonly #cancels = new Set<() => void>();
  readonly #pace: Pace;
  #wasReached = false;
  #isClosed = false;

  constructor(address: string, options: ClientOptions) {
    this.#address = address.trim();
    this.#retries = options.retries ?? 5;
    this.#endpoint = endpointOf(this.#address, options);
    this.#headers = headersFor(options);
    this.#channel = new Channel(this.#endpoint);
    this.#pace = {
      isNear: this.#address.startsWith("unix:"),
      room: 0,
      uploads: 0,
      noPartsUntil: 0,
    };
  }

  close(): void {
    this.#isClosed = true;
    for (const cancel of this.#cancels) cancel();
    for (const channel of [this.#channel, ...this.#watchChannels]) channel.close();
  }

  async call<Message, Result>(call: Call<Message, Result>): Promise<Result> {
    if (this.#isClosed) throw new TensiftError("INVALID_VALUE", "the client is closed");
    const channel = call.method === "Watch" ? this.#channelForWatch() : this.#channel;
    const stop = new AbortController();
    const cancel = () => stop.abort(new TensiftError("CANCELLED", "the call was cancelled"));
    const expire = () => stop.abort(new TensiftError("DEADLINE_EXCEEDED", "the call timed out"));
    const left = call.deadline - performance.now();
    // The timer is also what keeps the process alive during the call.
    const timer = setInterval(
      left === Infinity ? () => {} : expire,
      Math.min(Math.max(left || 0, 1), LONGEST_TIMEOUT_MS),
    );
    if (call.signal?.aborted) cancel();
    if (!(left > 0)) expire();
    call.signal?.addEventListener("abort", cancel);
    this.#cancels.add(cancel);
    channel.calls++;
    try {
      return await this.#persist(channel, call, stop.signal);
    } finally {
      channel.calls--;
      this.#cancels.delete(cancel);
      call.signal?.removeEventListener("abort", cancel);
      clearInterval(timer);
    }
  }

  #channelForWatch(): Channel {
    const channels = this.#watchChannels;
    const free = channels.find(({ calls }) => calls < WATCHES_ON_ONE_CHANNEL);
    return free ?? channels[channels.push(new Channel(this.#endpoint)) - 1]!;
  }

  /** Repeats the call while that is safe and there is time. */
  async #persist<Message, Result>(
    channel: Channel,
    call: Call<Message, Result>,
    signal: AbortSignal,
  ): Promise<Result> {
    const backoff = new Backoff(call.endless && this.#retries > 0 ? Infinity : this.#retries);
    for (;;) {
      signal.throwIfAborted();
      const outcome = await this.#attempt(channel, call, signal);
      if ("result" in outcome) return outcome.result;
      const pause = backoff.after(outcome, this.#wasReached);
      // An attempt with next to no time left would report a timeout in place of the cause.
      if (pause === undefined || performance.now() + pause + 50 > call.deadline)
        throw outcome.error;
      await sleep(pause, undefined, { signal }).catch(() => {});
    }
  }

  async #attempt<Message, Result>(
    channel: Channel,
    call: Call<Message, Result>,
    signal: AbortSignal,
  ): Promise<Failure | { result: Result }> {
    const session = await sessionOf(channel, signal);
    signal.throwIfAborted();
    if (session instanceof Error)
      return absent(
        this.#address,
        session.message || String((session as NodeJS.ErrnoException).code),
      );
    this.#wasReached = true;

    const { path, requestSerialize, responseDeserialize } = methodNamed(call.method);
    const shared = { ...this.#headers, ...(call.pieces && { "tensift-upload": randomUUID() }) };
    const headers = { ":path": path, ...shared, ...timeoutHeader(call.deadline) };
    const upload = call.pieces && this.#upload(call.pieces, shared);
    const receiver = call.receiver();
    try {
      const first = [requestSerialize(call.request)];
      const take = (message: Buffer) => receiver.take(responseDeserialize(message) as Message);
      const ending = await exchange(
        session,
        headers,
        upload?.messages(first) ?? first,
        take,
        signal,
      );
      if (ending.headers["grpc-status"] === "0") return { result: receiver.finish() };
      if (!signal.aborted) return explain(ending, this.#address, call.writes);
      return inDoubt(call.writes, signal.reason.reason, signal.reason.message);
    } catch (error) {
      return inDoubt(call.writes, "INTERNAL", `the call failed here: ${(error as Error).message}`);
    } finally {
      upload?.stop();
    }
  }

  /** Its parts go on a new connection if the server has retired that of its stream. */
  #upload(pieces: Piece[], shared: OutgoingHttpHeaders): Upload {
    return new Upload(pieces, this.#pace, async (path, request, signal) => {
      try {
        const session = await sessionOf(this.#channel, signal);
        if (session instanceof Error || signal.aborted) return NaN;
        const headers = { ":path": path, ...shared };
        const ending = await exchange(session, headers, request, () => {}, signal);
        return Number(ending.headers["grpc-status"]);
      } catch {
        return NaN;
      }
    });
  }
}

/** An error if the attempt to connect fails, or the signal comes first. */
function sessionOf(channel: Channel, signal: AbortSignal): Promise<ClientHttp2Session | Error> {
  return new Promise((resolve) => {
    signal.onabort = () => resolve(signal.reason);
    channel.session().then(resolve, resolve);
  });
}

/** It has at most eight digits. The server's time is a little longer, so that ours ends first. */
function timeoutHeader(deadline: number): OutgoingHttpHeaders {
  const left = Math.ceil(Math.max(deadline - performance.now(), 0)) + 10;
  if (left === Infinity) return {};
  return { "grpc-timeout": left < 1e8 ? `${left}m` : `${Math.ceil(left / 1000)}S` };
}
