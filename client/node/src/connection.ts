// Makes gRPC calls, and repeats those that it may.

import { setTimeout as sleep } from "node:timers/promises";

import type * as grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

import { Backoff } from "./backoff";
import { Channel, dialer, headersFor } from "./channel";
import { TensiftError } from "./errors";
import { absent, explain, type Failure, inDoubt } from "./failures";
import type { Receiver } from "./reply";
import type { ClientOptions } from "./types";

// These must match the flags that the types are generated with, in package.json.
const SERVICE = loadSync("tensift/v1/service.proto", {
  includeDirs: [__dirname],
  longs: Number,
  enums: String,
  defaults: true,
})["tensift.v1.TensorService"] as grpc.ServiceDefinition;

/** A server takes only so many calls on one channel, and the next would wait for a watch to end. */
const WATCHES_ON_ONE_CHANNEL = 64;

/** What all the gRPC calls behind one of the client's calls share. */
export interface Terms {
  /** On the clock of Date.now, or Infinity. */
  deadline: number;
  signal?: AbortSignal;
  writes: boolean;
  /** It waits for a change, so its retries are not counted. */
  endless?: boolean;
}

export interface Call<Message, Result> extends Terms {
  method: string;
  /** These two are called for each attempt. */
  requests(): Iterable<object>;
  receiver(): Receiver<Message, Result>;
}

export class Connection {
  readonly #address: string;
  readonly #retries: number;
  readonly #dial: () => grpc.Client;
  readonly #headers: grpc.Metadata;
  readonly #channel: Channel;
  readonly #watchChannels: Channel[] = [];
  /** One for each call in flight. */
  readonly #stops = new Set<AbortController>();
  #wasReached = false;
  #isClosed = false;

  constructor(address: string, options: ClientOptions) {
    this.#address = address.trim();
    this.#retries = options.retries ?? 5;
    this.#dial = dialer(this.#address, options);
    this.#headers = headersFor(options);
    this.#channel = new Channel(this.#dial);
  }

  close(): void {
    this.#isClosed = true;
    for (const stop of this.#stops) stop.abort();
    for (const channel of [this.#channel, ...this.#watchChannels]) channel.client.close();
  }

  async call<Message, Result>(call: Call<Message, Result>): Promise<Result> {
    if (this.#isClosed) throw new TensiftError("INVALID_VALUE", "the client is closed");
    const channel = call.method === "Watch" ? this.#channelForWatch() : this.#channel;
    const stop = new AbortController();
    const abort = () => stop.abort();
    if (call.signal?.aborted) abort();
    call.signal?.addEventListener("abort", abort);
    this.#stops.add(stop);
    channel.calls++;
    try {
      return await this.#persist(channel, call, stop.signal);
    } finally {
      channel.calls--;
      this.#stops.delete(stop);
      call.signal?.removeEventListener("abort", abort);
    }
  }

  #channelForWatch(): Channel {
    const channels = this.#watchChannels;
    const free = channels.find(({ calls }) => calls < WATCHES_ON_ONE_CHANNEL);
    return free ?? channels[channels.push(new Channel(this.#dial)) - 1]!;
  }

  /** Repeats the call while that is safe and there is time. */
  async #persist<Message, Result>(
    channel: Channel,
    call: Call<Message, Result>,
    signal: AbortSignal,
  ): Promise<Result> {
    const { deadline, endless } = call;
    const backoff = new Backoff(endless && this.#retries > 0 ? Infinity : this.#retries);
    for (;;) {
      const hasSettled = await channel.settle(deadline, signal);
      if (signal.aborted) throw new TensiftError("CANCELLED", "the call was cancelled");
      if (!(Date.now() < deadline))
        throw new TensiftError("DEADLINE_EXCEEDED", "the call timed out");
      const outcome = hasSettled
        ? await this.#attempt(channel.client, call, signal)
        : absent(this.#address, "the connection was not answered");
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
    signal: AbortSignal,
  ): Promise<Failure | { result: Result }> {
    const { path, requestSerialize, responseDeserialize } = SERVICE[call.method]!;
    const stream = channel.makeBidiStreamRequest(
      path,
      requestSerialize,
      responseDeserialize,
      this.#headers,
      { deadline: call.deadline },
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
      return failure
        ? explain(failure, this.#address, call.writes, signal.aborted)
        : { result: receiver.finish() };
    } catch (error) {
      return inDoubt(
        call.writes,
        "INTERNAL",
        `the reply cannot be taken: ${(error as Error).message}`,
      );
    }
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
