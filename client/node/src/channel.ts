// Where a server is, and how to be let in.

import * as grpc from "@grpc/grpc-js";

import { TensiftError } from "./errors";
import type { ClientOptions } from "./types";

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

/** Checks the settings, and returns a function that opens a channel with them. */
export function dialer(address: string, { tls }: ClientOptions): () => grpc.Client {
  if (!/^unix:.|^[^/]+:\d+$/.test(address)) {
    throw new TensiftError(
      "INVALID_VALUE",
      `the address "${address}" is neither HOST:PORT nor unix:PATH`,
    );
  }
  const target = address.startsWith("unix:") ? address : `dns:${address}`;
  if (!tls) return () => new grpc.Client(target, grpc.credentials.createInsecure(), OPTIONS);
  const { ca, cert, key, serverName } = tls === true ? {} : tls;
  const [authorities, privateKey, chain] = [ca, key, cert].map((pem) => {
    if (pem === undefined) return null;
    if (Buffer.from(pem).includes("-----BEGIN")) return Buffer.from(pem);
    throw new TensiftError(
      "INVALID_VALUE",
      "tls takes the contents of PEM files, and not their paths",
    );
  });
  if (!privateKey !== !chain) {
    throw new TensiftError("INVALID_VALUE", "a client certificate needs both cert and key");
  }
  const credentials = grpc.credentials.createSsl(authorities, privateKey, chain);
  const name = serverName ? { "grpc.ssl_target_name_override": serverName } : {};
  return () => new grpc.Client(target, credentials, { ...OPTIONS, ...name });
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
