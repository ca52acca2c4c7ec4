// An HTTP/2 connection to a server.

import * as http2 from "node:http2";
import * as net from "node:net";
import * as tls from "node:tls";

import { checkOptions, checkString } from "./checks";
import { TensiftError } from "./errors";
import type { ClientOptions, Tls } from "./types";

/** A peer has five seconds to answer a new connection. A busy event loop uses up only one tick. */
const CONNECT_TICK_MS = 500;
const CONNECT_TICKS = 10;
const PING_MS = 60_000;

const WINDOW_BYTES = 4 << 20;

/** Where a server is. */
export interface Endpoint {
  url: string;
  dial(): net.Socket;
}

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
      // A chunk then comes in one frame, and several can be on their way.
      settings: { initialWindowSize: WINDOW_BYTES, maxFrameSize: WINDOW_BYTES, enablePush: false },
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
        session.setLocalWindowSize(16 * WINDOW_BYTES);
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

/** Checks the settings. */
export function endpointOf(address: string, options: ClientOptions): Endpoint {
  const path = /^unix:(?:\/\/)?(.+)/.exec(address)?.[1];
  const [, bracketed, name, port] = /^(?:\[(.+)\]|([^/@?#:]+)):(\d+)$/.exec(address) ?? [];
  const url = `${options.tls ? "https" : "http"}://${path ? "localhost" : address}`;
  if (!(path || port) || !URL.canParse(url)) {
    throw new TensiftError(
      "INVALID_VALUE",
      `the address "${address}" is neither HOST:PORT nor unix:PATH`,
    );
  }
  const host = bracketed ?? name!;
  const where = path ? { path } : { host, port: Number(port) };
  if (!options.tls) return { url, dial: () => net.connect(where) };
  const given = options.tls === true ? {} : options.tls;
  const expected = checkString(given.serverName ?? (path ? "localhost" : host));
  const secure: tls.ConnectionOptions = {
    ...where,
    secureContext: secureContext(given),
    servername: net.isIP(expected) ? undefined : expected,
    checkServerIdentity: (_, certificate) => tls.checkServerIdentity(expected, certificate),
    rejectUnauthorized: true, // Whatever the environment says.
    ALPNProtocols: ["h2"],
  };
  return { url, dial: () => tls.connect(secure) };
}

function secureContext(given: Tls): tls.SecureContext {
  checkOptions(given, ["ca", "cert", "key", "serverName"]);
  try {
    const [ca, cert, key] = [given.ca, given.cert, given.key].map((pem) => {
      if (pem === undefined || Buffer.from(pem).includes("-----BEGIN"))
        return pem && Buffer.from(pem);
      throw new Error("it takes the contents of PEM files, and not their paths");
    });
    if (!cert !== !key) throw new Error("a client certificate needs both cert and key");
    return tls.createSecureContext({ ca, cert, key });
  } catch (error) {
    throw new TensiftError("INVALID_VALUE", `tls: ${(error as Error).message}`);
  }
}

export function headersFor({ token }: ClientOptions): http2.OutgoingHttpHeaders {
  const word = token?.trim(); // One that was read from a file ends in a newline.
  if (word && /[^!-~]/.test(word)) {
    throw new TensiftError("INVALID_VALUE", "the token must be one word of printable ASCII");
  }
  return word ? { authorization: `Bearer ${word}` } : {};
}
