// The Node client of a tensift server. docs/node.md is its manual.

export { Client } from "./client";
export { type Reason, TensiftError } from "./errors";
export { type Data, type DType, Tensor, type TensorLike } from "./tensor";
export * from "./types";
