// An HTTP/2 connection to a server.

import * as http2 from "node:http2";
import * as net from "node:net";
import * as tls from "node:tls";

import { checkOptions } from "./checks";
import { TensiftError } from "./errors";
import type { ClientOptions, Tls } from "./types";

/** How long a peer may take to answer a new connection, and a ping. */
const CONNECT_MS = 5000;
const PING_MS = 60_000;

const WINDOW_BYTES = 4 << 20;

export type Dial = () => http2.ClientHttp2Session;

/** It connects when a call needs that, and does not keep the process alive. */
export class Channel {
  calls = 0;
  #session?: http2.ClientHttp2Session;
  #ready?: Promise<http2.ClientHttp2Session>;

  constructor(private readonly dial: Dial) {}

  /** Rejects if the attempt to connect fails. A server that sends GOAWAY closes the session. */
  session(): Promise<http2.ClientHttp2Session> {
    if (this.#ready && !this.#session?.closed && !this.#session?.destroyed) return this.#ready;
    const session = (this.#session = this.dial());
    session.unref();
    let isAnswered = false;
    const giveUp = () => isAnswered || session.destroy(new Error("the peer does not answer"));
    const limit = setTimeout(giveUp, CONNECT_MS).unref();
    const pings = setInterval(() => {
      giveUp();
      if (session.destroyed || session.closed) return;
      isAnswered = false;
      session.ping(() => (isAnswered = true));
    }, PING_MS).unref();
    return (this.#ready = new Promise((resolve, reject) => {
      session.on("error", reject).on("close", () => {
        clearTimeout(limit);
        clearInterval(pings);
        reject(new Error("the peer closed the connection"));
      });
      session.once("remoteSettings", () => {
        isAnswered = true;
        if (!session.destroyed) session.setLocalWindowSize(16 * WINDOW_BYTES);
        resolve(session);
      });
    }));
  }

  close(): void {
    this.#session?.destroy();
  }
}

/** Checks the settings, and returns a function that connects with them. */
export function dialer(address: string, options: ClientOptions): Dial {
  const path = /^unix:(?:\/\/)?(.+)/.exec(address)?.[1];
  const url = `${options.tls ? "https" : "http"}://${path ? "localhost" : address}`;
  if (!path && !(/^[^/@?#]+:\d+$/.test(address) && URL.canParse(url))) {
    throw new TensiftError(
      "INVALID_VALUE",
      `the address "${address}" is neither HOST:PORT nor unix:PATH`,
    );
  }
  const secure = options.tls && secureOptions(options.tls === true ? {} : options.tls);
  const overUnix = () =>
    secure ? tls.connect({ path, ALPNProtocols: ["h2"], ...secure }) : net.connect(path!);
  return () =>
    http2.connect(url, {
      ...secure,
      ...(path && { createConnection: overUnix }),
      // A chunk then comes in one frame, and several can be on their way.
      settings: { initialWindowSize: WINDOW_BYTES, maxFrameSize: WINDOW_BYTES, enablePush: false },
      // In MB. Node counts the uploads in flight, which are the caller's own arrays.
      maxSessionMemory: 1 << 20,
    });
}

function secureOptions(given: Tls): tls.ConnectionOptions {
  checkOptions(given, ["ca", "cert", "key", "serverName"]);
  try {
    const [ca, cert, key] = [given.ca, given.cert, given.key].map((pem) => {
      if (pem === undefined || Buffer.from(pem).includes("-----BEGIN"))
        return pem && Buffer.from(pem);
      throw new Error("it takes the contents of PEM files, and not their paths");
    });
    if (!cert !== !key) throw new Error("a client certificate needs both cert and key");
    const secureContext = tls.createSecureContext({ ca, cert, key });
    return given.serverName ? { secureContext, servername: given.serverName } : { secureContext };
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
