// One gRPC call, on an HTTP/2 stream. @grpc/grpc-js copies each message twice into new buffers,
// and collecting those takes longer than sending them, so a tensor's bytes are framed here.

import type * as http2 from "node:http2";

import type { Bytes } from "./messages";

/** Before each message: whether it is compressed, and its length. */
const PREFIX_BYTES = 5;
const MOST_MESSAGE_BYTES = 4 << 20;
const HEADERS_FRAME = 1;

export interface Ending {
  /** The reply's headers and trailers together. They lack a status if the stream was cut. */
  headers: http2.IncomingHttpHeaders;
  /** No server has looked at the call. */
  wasRefused: boolean;
  /** Why the stream was cut, if Node knows. */
  cause?: Error;
}

/**
 * Sends one message, or those of an upload, and hands each message of the reply to `take`, which
 * must not keep it. Rejects with what `take` throws.
 */
export async function exchange(
  session: http2.ClientHttp2Session,
  headers: http2.OutgoingHttpHeaders,
  request: Bytes | AsyncIterable<Bytes>,
  take: (message: Buffer) => void,
  signal: AbortSignal,
): Promise<Ending> {
  if (session.closed || session.destroyed) return { headers: {}, wasRefused: true };
  const cancel = new AbortController();
  const stream = session.request(
    {
      ":method": "POST",
      "content-type": "application/grpc",
      "user-agent": "tensift-node",
      te: "trailers",
      ...headers,
    },
    { signal: cancel.signal },
  );
  const ending: Ending = { headers: {}, wasRefused: false };
  const note = (more: http2.IncomingHttpHeaders) => Object.assign(ending.headers, more);
  const messages = new Messages(take);
  let lastTaken = Infinity;
  const noteLast = (_code: number, id: number) => (lastTaken = id);
  session.setMaxListeners(0).on("goaway", noteLast);
  let stop = () => {};
  try {
    await new Promise<void>((resolve, reject) => {
      signal.addEventListener("abort", (stop = () => resolve()));
      stream.on("response", note).on("trailers", note).on("end", resolve).on("close", resolve);
      // Its headers have not left, since GOAWAY came first.
      stream.on("frameError", (type) => (ending.wasRefused = type === HEADERS_FRAME));
      stream.on("error", (error) => (ending.cause = error));
      stream.on("data", (bytes: Buffer) => {
        try {
          if (ending.headers["content-type"]?.startsWith("application/grpc")) messages.add(bytes);
        } catch (error) {
          reject(error);
        }
      });
      if (Array.isArray(request)) write(stream, request, (last) => stream.end(last));
      else upload(stream, request).catch(reject);
    });
    // A status may overtake the messages before it.
    if (!stream.readableEnded && ending.headers["grpc-status"] === "0") ending.headers = {};
    // A proxy may refuse a stream that it has passed on, so only GOAWAY is believed.
    ending.wasRefused ||= stream.id! > lastTaken;
    return ending;
  } finally {
    signal.removeEventListener("abort", stop);
    session.off("goaway", noteLast);
    stream.removeAllListeners("data");
    // Unlike close, this does not first end the upload as if it were whole.
    if (!stream.closed) cancel.abort();
  }
}

/** Hands the last run of bytes to `finish`, so that all may leave together. */
function write(
  stream: http2.ClientHttp2Stream,
  message: Bytes,
  finish: (last: Uint8Array) => void,
): void {
  const prefix = Buffer.alloc(PREFIX_BYTES);
  const length = message.reduce((sum, run) => sum + run.length, 0);
  prefix.writeUInt32BE(length, 1);
  const runs = [prefix, ...message];
  stream.cork();
  for (const run of runs.slice(0, -1)) stream.write(run);
  finish(runs.at(-1)!);
  stream.uncork();
}

/**
 * A server runs an upload at its end, which follows only once all has left. Until then a call that
 * is given up cannot land, although its caller may change bytes that are waiting for the socket.
 */
async function upload(
  stream: http2.ClientHttp2Stream,
  messages: AsyncIterable<Bytes>,
): Promise<void> {
  const isOver = () => stream.closed || stream.destroyed;
  for await (const message of messages) {
    if (isOver()) return;
    await new Promise((left) => write(stream, message, (last) => stream.write(last, left)));
    if (isOver()) return;
  }
  if (!isOver()) stream.end();
}

/** Cuts a stream's bytes into messages, each in the same buffer. */
class Messages {
  #buffer = Buffer.allocUnsafe(PREFIX_BYTES);
  #filled = 0;
  #wanted = PREFIX_BYTES;
  #isInPrefix = true;

  constructor(private readonly take: (message: Buffer) => void) {}

  add(bytes: Buffer): void {
    for (let at = 0; at < bytes.length || this.#filled === this.#wanted;) {
      const copied = bytes.copy(this.#buffer, this.#filled, at, at + this.#wanted - this.#filled);
      at += copied;
      if ((this.#filled += copied) === this.#wanted) this.#next();
    }
  }

  #next(): void {
    if (!this.#isInPrefix) this.take(this.#buffer.subarray(0, this.#wanted));
    this.#wanted = this.#isInPrefix ? this.#buffer.readUInt32BE(1) : PREFIX_BYTES;
    if (this.#isInPrefix && (this.#buffer[0] !== 0 || this.#wanted > MOST_MESSAGE_BYTES)) {
      throw new Error("a message is compressed, or too long");
    }
    if (this.#wanted > this.#buffer.length) this.#buffer = Buffer.allocUnsafe(this.#wanted);
    this.#isInPrefix = !this.#isInPrefix;
    this.#filled = 0;
  }
}
