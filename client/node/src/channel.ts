// An HTTP/2 connection to a server.

import * as http2 from "node:http2";
import type * as net from "node:net";

import type { Endpoint } from "./endpoint";

/** A peer has five seconds to answer a new connection. A busy event loop uses up only one tick. */
const CONNECT_TICK_MS = 500;
const CONNECT_TICKS = 10;
const PING_MS = 60_000;

/** A chunk then comes in one frame. */
const FRAME_BYTES = 4 << 20;
/** What a reply may move in a round trip. It is taken as it comes, so this costs no memory. */
const WINDOW_BYTES = 64 << 20;

/** It connects when a call needs that, and does not keep the process alive. */
export class Channel {
  calls = 0;
  #session?: http2.ClientHttp2Session;
  #ready?: Promise<http2.ClientHttp2Session>;
  /** After GOAWAY a session is closed, and its socket lives on until its calls have ended. */
  readonly #sockets = new Set<net.Socket>();

  constructor(private readonly endpoint: Endpoint) {}

  /** Rejects if the attempt to connect fails. */
  session(): Promise<http2.ClientHttp2Session> {
    if (this.#ready && !this.#session?.closed && !this.#session?.destroyed) return this.#ready;
    // A closed session takes no pings, so the system has to notice a dead link too.
    const socket = this.endpoint.dial().setKeepAlive(true, PING_MS).unref();
    const session = http2.connect(this.endpoint.url, {
      createConnection: () => socket,
      settings: { initialWindowSize: WINDOW_BYTES, maxFrameSize: FRAME_BYTES, enablePush: false },
      // In MB. Node counts the uploads in flight, which are the caller's own arrays.
      maxSessionMemory: 1 << 20,
    });
    this.#session = session;
    this.#sockets.add(socket);
    socket.once("close", () => this.#sockets.delete(socket));
    return (this.#ready = new Promise((resolve, reject) => {
      const giveUp = () => socket.destroy(new Error("the peer does not answer"));
      let ticks = 0;
      let isAnswered = true;
      const ping = () => {
        if (session.closed || session.destroyed) return;
        if (!isAnswered) return void giveUp();
        isAnswered = false;
        session.ping(() => (isAnswered = true));
      };
      let timer = setInterval(() => ++ticks < CONNECT_TICKS || giveUp(), CONNECT_TICK_MS).unref();
      session.on("error", reject).once("remoteSettings", () => {
        clearInterval(timer);
        if (session.destroyed) return;
        timer = setInterval(ping, PING_MS).unref();
        session.setLocalWindowSize(2 * WINDOW_BYTES);
        resolve(session);
      });
      socket.on("error", reject).once("close", () => {
        clearInterval(timer);
        reject(new Error("the peer closed the connection"));
      });
    }));
  }

  /** Ending a session would wait for its socket to drain. */
  close(): void {
    for (const socket of this.#sockets) socket.destroy();
  }
}
