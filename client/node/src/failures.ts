// What a failed gRPC call means.

import { unescape } from "node:querystring";

import { type Reason, TensiftError } from "./errors";
import type { Ending } from "./exchange";

/** How one attempt at a call went wrong. */
export interface Failure {
  error: TensiftError;
  /** What an overloaded server asked for. */
  retryAfterMs?: number;
  /** No server took it. */
  unsent?: boolean;
}

/** What a status means that comes with no reason, from gRPC itself or from a proxy. */
const REASONS: Record<string, Reason> = {
  "grpc 1": "UNREACHABLE", // CANCELLED: the server dropped the call.
  "grpc 4": "DEADLINE_EXCEEDED",
  "grpc 7": "PERMISSION_DENIED",
  "grpc 8": "LIMIT_EXCEEDED", // RESOURCE_EXHAUSTED: a message was too large.
  "grpc 14": "UNREACHABLE",
  "grpc 16": "UNAUTHENTICATED",
  "http 200": "UNREACHABLE", // The stream was cut before its status.
  "http 401": "UNAUTHENTICATED",
  "http 403": "PERMISSION_DENIED",
  "http 429": "UNREACHABLE",
  "http 502": "UNREACHABLE",
  "http 503": "UNREACHABLE",
  "http 504": "UNREACHABLE",
};

/** Those after which no write has landed. The second is UNIMPLEMENTED. */
const HARMLESS = ["grpc 8", "grpc 12", "http 404"];

export function explain(
  { headers, wasRefused, cause }: Ending,
  address: string,
  writes: boolean,
): Failure {
  const details = unescape(String(headers["grpc-message"] ?? cause?.message ?? ""));
  if (headers["tensift-reason"]) {
    const retryAfterMs = Number(headers["grpc-retry-pushback-ms"]) || 0;
    return { error: new TensiftError(headers["tensift-reason"] as Reason, details), retryAfterMs };
  }
  if (wasRefused) return absent(address, "it has refused the call");
  const code = headers["grpc-status"];
  const status = code === undefined ? `http ${headers[":status"] ?? 200}` : `grpc ${code}`;
  const reason = REASONS[status] ?? "INTERNAL";
  const what =
    reason === "UNREACHABLE"
      ? "broke off, or the server dropped it"
      : `ended with status ${status}`;
  const message = `the call to ${address} ${what}${details && ` (${details})`}`;
  return inDoubt(writes && !HARMLESS.includes(status), reason, message);
}

export function absent(address: string, details: string): Failure {
  const advice = "check the address, and that both ends agree about TLS";
  const message = `no tensift server answers at ${address}; ${advice} (${details})`;
  return { error: new TensiftError("UNREACHABLE", message), unsent: true };
}

/** A failure that is not the server's refusal. */
export function inDoubt(mayHaveLanded: boolean, reason: Reason, message: string): Failure {
  if (!mayHaveLanded) return { error: new TensiftError(reason, message) };
  return {
    error: new TensiftError("OUTCOME_UNKNOWN", `${message}; the write may or may not have landed`),
  };
}
