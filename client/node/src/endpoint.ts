// How to reach a server and get in, from a client's settings.

import type { OutgoingHttpHeaders } from "node:http2";
import * as net from "node:net";
import * as tls from "node:tls";

import { checkOptions, checkString } from "./checks";
import { TensiftError } from "./errors";
import type { ClientOptions, Tls } from "./types";

/** Where a server is. */
export interface Endpoint {
  url: string;
  dial(): net.Socket;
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

export function headersFor({ token }: ClientOptions): OutgoingHttpHeaders {
  const word = token?.trim(); // One that was read from a file ends in a newline.
  if (word && /[^!-~]/.test(word)) {
    throw new TensiftError("INVALID_VALUE", "the token must be one word of printable ASCII");
  }
  return word ? { authorization: `Bearer ${word}` } : {};
}
