// Where a server is, and how to be let in.

import * as grpc from "@grpc/grpc-js";

import { checkOptions } from "./checks";
import { TensiftError } from "./errors";
import type { ClientOptions, Tls } from "./types";

const OPTIONS: grpc.ChannelOptions = {
  "grpc.primary_user_agent": "tensift-node",
  // gRPC would send even loopback calls to the web proxy in `http_proxy`.
  "grpc.enable_http_proxy": 0,
  // Channels otherwise share a connection, and a new client would inherit an old one's backoff.
  "grpc.use_local_subchannel_pool": 1,
  // Calls fail between attempts to connect, and the default pause grows to two minutes.
  "grpc.initial_reconnect_backoff_ms": 100,
  "grpc.max_reconnect_backoff_ms": 1000,
  // A server may come back at a new address, and by default its name is not looked up for 30 s.
  "grpc.dns_min_time_between_resolutions_ms": 1000,
  "grpc.service_config_disable_resolution": 1,
  // Drops a connection whose other end has died.
  "grpc.keepalive_time_ms": 60_000,
  "grpc.keepalive_timeout_ms": 60_000,
  // Its retries would keep a copy of each message, and its counts nobody reads.
  "grpc.enable_retries": 0,
  "grpc.enable_channelz": 0,
  // The default of 64 KiB makes a download wait for the network sixteen times in each chunk.
  "grpc-node.flow_control_window": 4 << 20,
};

/** How long a peer may take to answer a new connection. */
const CONNECT_MS = 5000;

/** One connection to the server, which gRPC makes again when it is lost. */
export class Channel {
  calls = 0;
  client: grpc.Client;

  constructor(private readonly dial: () => grpc.Client) {
    this.client = dial();
  }

  /**
   * Waits for an attempt to connect to end, either way, and is false if none does in time. gRPC
   * itself would wait for a silent peer for ever.
   */
  async settle(deadline: number, signal: AbortSignal): Promise<boolean> {
    const { CONNECTING, IDLE } = grpc.connectivityState;
    const limit = Date.now() + CONNECT_MS;
    while (!signal.aborted && Date.now() < deadline) {
      const { client } = this;
      const state = client.getChannel().getConnectivityState(true);
      if (state !== CONNECTING && state !== IDLE) break;
      if (Date.now() >= limit) {
        this.client = this.dial();
        client.close();
        return false;
      }
      // In slices, so that an abort ends the wait.
      await new Promise((resolve) =>
        client.getChannel().watchConnectivityState(state, Date.now() + 50, resolve),
      );
    }
    return true;
  }
}

/** Checks the settings, and returns a function that opens a channel with them. */
export function dialer(address: string, { tls }: ClientOptions): () => grpc.Client {
  const isUnix = /^unix:./.test(address);
  if (!isUnix && !(Number(/^[^/]+:(\d+)$/.exec(address)?.[1]) < 1 << 16)) {
    throw new TensiftError(
      "INVALID_VALUE",
      `the address "${address}" is neither HOST:PORT nor unix:PATH`,
    );
  }
  const target = isUnix ? address : `dns:${address}`;
  const settings = tls === true ? {} : tls || undefined;
  const credentials = settings ? secure(settings) : grpc.credentials.createInsecure();
  const name = settings?.serverName ? { "grpc.ssl_target_name_override": settings.serverName } : {};
  return () => new grpc.Client(target, credentials, { ...OPTIONS, ...name });
}

function secure(tls: Tls): grpc.ChannelCredentials {
  checkOptions(tls, ["ca", "cert", "key", "serverName"]);
  try {
    const [ca, key, cert] = [tls.ca, tls.key, tls.cert].map((pem) => {
      if (pem === undefined) return null;
      if (Buffer.from(pem).includes("-----BEGIN")) return Buffer.from(pem);
      throw new Error("it takes the contents of PEM files, and not their paths");
    });
    return grpc.credentials.createSsl(ca, key, cert);
  } catch (error) {
    throw new TensiftError("INVALID_VALUE", `tls: ${(error as Error).message}`);
  }
}

export function headersFor({ token }: ClientOptions): grpc.Metadata {
  const headers = new grpc.Metadata();
  const word = token?.trim(); // One that was read from a file ends in a newline.
  if (!word) return headers;
  if (/[^!-~]/.test(word)) {
    throw new TensiftError("INVALID_VALUE", "the token must be one word of printable ASCII");
  }
  headers.set("authorization", `Bearer ${word}`);
  return headers;
}
