// What a failed gRPC call means.

import { type ServiceError, status } from "@grpc/grpc-js";

import { type Reason, TensiftError } from "./errors";

/** How one attempt at a call went wrong. */
export interface Failure {
  error: TensiftError;
  /** What an overloaded server asked for. */
  retryAfterMs?: number;
  /** No server took it. */
  unsent?: boolean;
}

/** gRPC's words for a call that no server took. Any others leave that in doubt. */
const UNSENT = /^(No connection established|Name resolution failed|Stream refused by server)/;

export function explain(
  failure: ServiceError,
  address: string,
  writes: boolean,
  isAborted: boolean,
): Failure {
  const { code, details, metadata } = failure;
  const [reason] = metadata.get("tensift-reason");
  if (reason) {
    const retryAfterMs = Number(metadata.get("grpc-retry-pushback-ms")[0]) || 0;
    return { error: new TensiftError(reason as Reason, details), retryAfterMs };
  }
  if (code === status.UNAVAILABLE && UNSENT.test(details)) return absent(address, details);
  if (code === status.RESOURCE_EXHAUSTED) return inDoubt(false, "LIMIT_EXCEEDED", details);
  if (isAborted) return inDoubt(writes, "CANCELLED", "the call was cancelled");
  if (code === status.DEADLINE_EXCEEDED)
    return inDoubt(writes, "DEADLINE_EXCEEDED", "the call timed out");
  // gRPC says INTERNAL of a stream that is reset, as when a proxy loses its server.
  const wasReset = code === status.INTERNAL && details.includes("RST_STREAM");
  if (code === status.UNAVAILABLE || code === status.CANCELLED || wasReset) {
    const message = `the connection to ${address} broke, or the server dropped the call`;
    return inDoubt(writes, "UNREACHABLE", `${message} (${details})`);
  }
  const fromProxy = code === status.UNAUTHENTICATED || code === status.PERMISSION_DENIED;
  const named = fromProxy ? (status[code] as Reason) : "INTERNAL";
  return inDoubt(writes && code !== status.UNIMPLEMENTED, named, `${address}: ${details}`);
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
