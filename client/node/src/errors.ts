/** Why a call failed. docs/protocol.md explains each, and a newer server may give others. */
export type Reason =
  | "INVALID_PROGRAM"
  | "INVALID_TENSOR"
  | "WRONG_DTYPE"
  | "SHAPE_MISMATCH"
  | "INVALID_AXIS"
  | "INVALID_INDEX"
  | "INVALID_VALUE"
  | "SCALAR_OVERFLOW"
  | "LIMIT_EXCEEDED"
  | "MEMORY_LIMIT"
  | "COMPUTE_LIMIT"
  | "REPLY_TOO_LARGE"
  | "OVERLOADED"
  | "TRANSFER_STALLED"
  | "DEVICE_UNAVAILABLE"
  | "DEVICE_FAILED"
  | "NOT_FOUND"
  | "VALUE_LOST"
  | "ALREADY_EXISTS"
  | "VERSION_MISMATCH"
  | "INVALID_NAME"
  | "STORE_FULL"
  | "NO_DATA_DIR"
  | "DISK_FULL"
  | "STORAGE_FAILED"
  | "UNAUTHENTICATED"
  | "PERMISSION_DENIED"
  | "STOPPED"
  | "CANCELLED"
  | "DEADLINE_EXCEEDED"
  | "INTERNAL"
  | "OUTCOME_UNKNOWN"
  | "UNREACHABLE";

/** What a failed call rejects with. Unless its reason is OUTCOME_UNKNOWN, it changed nothing. */
export class TensiftError extends Error {
  override readonly name = "TensiftError";

  constructor(
    readonly reason: Reason,
    message: string,
  ) {
    super(message);
  }
}
