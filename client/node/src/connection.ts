// Makes gRPC calls, explains their failures, and repeats those that it may.

import { setTimeout as sleep } from "node:timers/promises";

import * as grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

import { Backoff, type Failure } from "./backoff";
import { dialer, headersFor } from "./channel";
import { type Reason, TensiftError } from "./errors";
import type { Receiver } from "./reply";
import type { CallOptions, ClientOptions } from "./types";

// These must match the flags that the types are generated with, in package.json.
const SERVICE = loadSync("tensift/v1/service.proto", {
  includeDirs: [__dirname],
  longs: Number,
  enums: String,
  defaults: true,
})["tensift.v1.TensorService"] as grpc.ServiceDefinition;

/** A server takes only so many calls on one channel, and the next would wait for a watch to end. */
const WATCHES_ON_ONE_CHANNEL = 64;

/** gRPC's words for a call that it never sent. Any others leave that in doubt. */
const UNSENT = /^(No connection established|Name resolution failed)/;

export interface Call<Message, Result> extends CallOptions {
  method: string;
  writes?: boolean;
  /** It waits for a change, so its retries are not counted. */
  endless?: boolean;
  /** These two are called for each attempt. */
  requests(): Iterable<object>;
  receiver(): Receiver<Message, Result>;
}

export class Connection {
  readonly #address: string;
  readonly #options: ClientOptions;
  readonly #dial: () => grpc.Client;
  readonly #headers: grpc.Metadata;
  readonly #channel: grpc.Client;
  /** The other channels, and the calls on each. */
  readonly #watches = new Map<grpc.Client, number>();
  /** One for each call in flight. */
  readonly #stops = new Set<AbortController>();
  #wasReached = false;
  #isClosed = false;

  constructor(address: string, options: ClientOptions) {
    this.#address = address.trim();
    this.#options = options;
    this.#dial = dialer(this.#address, options);
    this.#headers = headersFor(options);
    this.#channel = this.#dial();
  }

  close(): void {
    this.#isClosed = true;
    for (const stop of this.#stops) stop.abort();
    for (const channel of [this.#channel, ...this.#watches.keys()]) channel.close();
  }

  async call<Message, Result>(call: Call<Message, Result>): Promise<Result> {
    if (this.#isClosed) throw new TensiftError("INVALID_VALUE", "the client is closed");
    const channel = call.method === "Watch" ? this.#channelForWatch() : this.#channel;
    const stop = new AbortController();
    const abort = () => stop.abort();
    if (call.signal?.aborted) abort();
    call.signal?.addEventListener("abort", abort);
    this.#stops.add(stop);
    try {
      return await this.#persist(channel, call, stop.signal);
    } finally {
      this.#stops.delete(stop);
      call.signal?.removeEventListener("abort", abort);
      if (channel !== this.#channel) this.#watches.set(channel, this.#watches.get(channel)! - 1);
    }
  }

  #channelForWatch(): grpc.Client {
    const free = [...this.#watches].find(([, calls]) => calls < WATCHES_ON_ONE_CHANNEL);
    const [channel, calls] = free ?? [this.#dial(), 0];
    this.#watches.set(channel, calls + 1);
    return channel;
  }

  /** Repeats the call while that is safe and there is time. */
  async #persist<Message, Result>(
    channel: grpc.Client,
    call: Call<Message, Result>,
    signal: AbortSignal,
  ): Promise<Result> {
    const { retries = 5, timeoutMs: ownTimeoutMs } = this.#options;
    const deadline =
      Date.now() + (call.timeoutMs ?? (call.endless ? undefined : ownTimeoutMs) ?? Infinity);
    const backoff = new Backoff(call.endless && retries > 0 ? Infinity : retries);
    for (;;) {
      if (signal.aborted) throw new TensiftError("CANCELLED", "the call was cancelled");
      if (!(Date.now() < deadline))
        throw new TensiftError("DEADLINE_EXCEEDED", "the call timed out");
      const outcome = await this.#attempt(channel, call, deadline, signal);
      this.#wasReached ||= !("unsent" in outcome);
      if ("result" in outcome) return outcome.result;
      const pause = backoff.after(outcome, this.#wasReached);
      // An attempt with next to no time left would report a timeout in place of the cause.
      if (pause === undefined || Date.now() + pause + 50 > deadline) throw outcome.error;
      await sleep(pause, undefined, { signal }).catch(() => {});
    }
  }

  /** Makes every call as a stream, which on the wire it is. */
  async #attempt<Message, Result>(
    channel: grpc.Client,
    call: Call<Message, Result>,
    deadline: number,
    signal: AbortSignal,
  ): Promise<Failure | { result: Result }> {
    const { path, requestSerialize, responseDeserialize } = SERVICE[call.method]!;
    const stream = channel.makeBidiStreamRequest(
      path,
      requestSerialize,
      responseDeserialize,
      this.#headers,
      { deadline },
    );
    const cancel = () => stream.cancel();
    const receiver = call.receiver();
    let mistake: unknown;
    stream.on("data", (message: Message) => {
      try {
        receiver.take(message);
      } catch (error) {
        mistake ??= error;
        cancel();
      }
    });
    signal.addEventListener("abort", cancel);
    // A stream that fails says so before its end.
    const failure = await new Promise<grpc.ServiceError | undefined>((resolve) => {
      stream.on("error", resolve).on("end", resolve);
      send(stream, call.requests()[Symbol.iterator]());
    });
    signal.removeEventListener("abort", cancel);
    try {
      if (mistake) throw mistake;
      return failure ? this.#explain(failure, call, signal) : { result: receiver.finish() };
    } catch (error) {
      return inDoubt(call, "INTERNAL", `the reply cannot be taken: ${(error as Error).message}`);
    }
  }

  #explain(
    { code, details, metadata }: grpc.ServiceError,
    call: { writes?: boolean },
    signal: AbortSignal,
  ): Failure {
    const [reason] = metadata.get("tensift-reason");
    if (reason) {
      const retryAfterMs = Number(metadata.get("grpc-retry-pushback-ms")[0]) || 0;
      return { error: new TensiftError(reason as Reason, details), retryAfterMs };
    }
    if (code === grpc.status.UNAVAILABLE && UNSENT.test(details)) {
      const advice = "check the address, and that both ends agree about TLS";
      const message = `no tensift server answers at ${this.#address}; ${advice} (${details})`;
      return { error: new TensiftError("UNREACHABLE", message), unsent: true };
    }
    if (code === grpc.status.RESOURCE_EXHAUSTED) {
      return { error: new TensiftError("LIMIT_EXCEEDED", details) };
    }
    if (signal.aborted) return inDoubt(call, "CANCELLED", "the call was cancelled");
    if (code === grpc.status.DEADLINE_EXCEEDED)
      return inDoubt(call, "DEADLINE_EXCEEDED", "the call timed out");
    // gRPC says INTERNAL of a stream that is reset, as when a proxy loses its server.
    const wasReset = code === grpc.status.INTERNAL && details.includes("RST_STREAM");
    if (code === grpc.status.UNAVAILABLE || code === grpc.status.CANCELLED || wasReset) {
      const message = `the connection to ${this.#address} broke, or the server dropped the call`;
      return inDoubt(call, "UNREACHABLE", `${message} (${details})`);
    }
    return inDoubt(
      code === grpc.status.UNIMPLEMENTED ? {} : call,
      "INTERNAL",
      `${this.#address}: ${details}`,
    );
  }
}

/** Writes each message once the stream has taken the last. It stops if the call ends first. */
function send(stream: grpc.ClientDuplexStream<object, unknown>, requests: Iterator<object>): void {
  let isOver = false;
  stream.once("status", () => (isOver = true));
  const next = (): void => {
    const { done, value } = requests.next();
    if (done) stream.end();
    else stream.write(value, (error: unknown) => error || isOver || next());
  };
  next();
}

/** A failure that is not the server's refusal, and after which a write may so have landed. */
function inDoubt({ writes }: { writes?: boolean }, reason: Reason, message: string): Failure {
  if (!writes) return { error: new TensiftError(reason, message) };
  return {
    error: new TensiftError("OUTCOME_UNKNOWN", `${message}; the write may or may not have landed`),
  };
}
