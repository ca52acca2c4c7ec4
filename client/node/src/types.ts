// What a client takes and gives, besides tensors.

import type { DType, Tensor, TensorLike } from "./tensor";

/** The contents of PEM files. */
export interface Tls {
  /** Who may sign the server's certificate. By default, the public authorities. */
  ca?: string | Uint8Array;
  /** The client's own chain and its key, for a server that asks for them. */
  cert?: string | Uint8Array;
  key?: string | Uint8Array;
  /** The name to expect in the server's certificate, if not the address's host. */
  serverName?: string;
}

export interface ClientOptions {
  /** A bearer token. */
  token?: string;
  /** That of resident tensors; by default "default". */
  namespace?: string;
  /** "cpu", "cuda" or "cuda:N"; by default the server picks. */
  device?: string;
  /** True trusts the public authorities. */
  tls?: Tls | boolean;
  /** The milliseconds that each call may take, transfers included. By default there is no limit. */
  timeoutMs?: number;
  /** How often to repeat a call that failed and is safe to repeat; by default 5. */
  retries?: number;
}

export interface CallOptions {
  /** Replaces the client's. */
  timeoutMs?: number;
  /** Ends the call with CANCELLED, or a write with OUTCOME_UNKNOWN. */
  signal?: AbortSignal;
}

export interface WriteOptions extends CallOptions {
  /** Refuse with VERSION_MISMATCH unless the tensor has this version. */
  ifVersion?: number;
}

export interface PutOptions extends WriteOptions {
  /** Refuse with ALREADY_EXISTS if there is such a tensor. */
  ifAbsent?: boolean;
  /** Delete it after this long, or never for Infinity. By default an old tensor's time stays. */
  ttlMs?: number;
  /** Keep it off the disk, so that a restart loses it. */
  transient?: boolean;
}

export interface RunOptions extends CallOptions {
  /** Whether the text may write resident tensors. */
  writes?: boolean;
  /** For some that it writes, the version that each must have. */
  ifVersions?: Record<string, number> | ReadonlyMap<string, number>;
}

/** A number that is a safe integer counts as an integer. */
export type Scalar = number | bigint | boolean;

/** The variables of a text. `{ resident: name }` stands for that resident tensor. */
export type Variables = Record<string, Scalar | TensorLike | { resident: string }>;

/** Describes a resident tensor. */
export interface Info {
  name: string;
  /** Larger after each write. */
  version: number;
  dtype: DType;
  shape: number[];
  device: string;
  /** Until it is deleted, or Infinity. */
  ttlMs: number;
}

/** The rows from `start` up to, and without, `stop`. */
export interface Rows {
  start: number;
  stop: number;
}

/** The outcome of a text. */
export interface Reply {
  /** Its last expression, or each part of that if it is a tuple. */
  results: Tensor[];
  /** The tensors that it used. One that it wrote has its new version. */
  residents: Map<string, Info>;
  /** Where rows landed, by the tensor's name. */
  appended: Map<string, Rows>;
}
