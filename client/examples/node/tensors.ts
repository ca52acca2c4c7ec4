// Turns typed arrays into tensift's tensors and back, and carries them in chunks.

import assert from "node:assert";
import { endianness } from "node:os";
import { Readable, type Writable } from "node:stream";

import { type CallOptions, Metadata } from "@grpc/grpc-js";

import type { ExecuteBidiRequest } from "./generated/tensift/v1/ExecuteBidiRequest.ts";
import type { ExecuteRequest } from "./generated/tensift/v1/ExecuteRequest.ts";
import type { ExecuteResponse__Output } from "./generated/tensift/v1/ExecuteResponse.ts";
import type { ExecuteStreamResponse__Output } from "./generated/tensift/v1/ExecuteStreamResponse.ts";
import type { Tensor, Tensor__Output } from "./generated/tensift/v1/Tensor.ts";
import type { TensorServiceClient } from "./generated/tensift/v1/TensorService.ts";

assert(endianness() === "LE", "typed arrays are viewed as the wire's little-endian bytes");

// A multiple of every element's size, since a chunk holds whole elements.
const CHUNK_BYTES = 1 << 20;

const ARRAYS = {
  DTYPE_BOOL: Uint8Array, // Any value but zero is true.
  DTYPE_INT8: Int8Array,
  DTYPE_INT16: Int16Array,
  DTYPE_INT32: Int32Array,
  DTYPE_INT64: BigInt64Array,
  DTYPE_UINT8: Uint8Array,
  DTYPE_UINT16: Uint16Array,
  DTYPE_UINT32: Uint32Array,
  DTYPE_UINT64: BigUint64Array,
  DTYPE_FLOAT16: Float16Array,
  DTYPE_FLOAT32: Float32Array,
  DTYPE_FLOAT64: Float64Array,
};

export type Dtype = keyof typeof ARRAYS;
export type ArrayOf<D extends Dtype> = (typeof ARRAYS)[D]["prototype"];

/**
 * Makes a tensor of `values`, which are in row-major order. The shape `[]` makes it 0-d. The tensor
 * shares the array's memory, so leave the array alone while a call sends it.
 */
export function encode<D extends Dtype>(
  dtype: D,
  values: ArrayOf<NoInfer<D>>,
  shape: number[] = [values.length],
): Tensor {
  const array = ARRAYS[dtype];
  const given = values.constructor.name;
  if (!(values instanceof array)) throw new TypeError(`${dtype} takes ${array.name}, not ${given}`);
  return { dtype, shape, data: Buffer.from(values.buffer, values.byteOffset, values.byteLength) };
}

/** Returns a copy of the tensor's elements, in row-major order. */
export function decode<D extends Dtype>(dtype: D, tensor: Tensor__Output | undefined): ArrayOf<D> {
  if (tensor?.dtype !== dtype) throw new TypeError(`the tensor is ${tensor?.dtype}, not ${dtype}`);
  const array = ARRAYS[dtype];
  const bytes = tensor.shape.reduce((total, size) => total * Number(size), array.BYTES_PER_ELEMENT);
  if (tensor.data.length !== bytes) {
    throw new RangeError(`the tensor takes ${bytes} bytes, but has ${tensor.data.length}`);
  }
  // A view will not do: elements lie at any offset of their message, and arrays must be aligned.
  return new array(new Uint8Array(tensor.data).buffer);
}

/** `client.execute` for inputs and outputs of any size. */
export async function stream(
  client: TensorServiceClient,
  request: ExecuteRequest,
  metadata = new Metadata(),
  options: CallOptions = {},
): Promise<ExecuteResponse__Output> {
  const upload = split(request);
  const call = client.executeBidi(metadata, options);
  // A pipe waits while the server is behind, and stops if it ends the call. Reading then throws.
  Readable.from(upload).pipe<Writable>(call);

  const parts: ExecuteStreamResponse__Output[] = await call.toArray();
  const reply = parts[0]?.header;
  assert(reply, "a reply starts with its header");
  for (const [name, output] of Object.entries(reply.outputs)) {
    const pieces = parts.flatMap(({ chunk }) => (chunk?.name === name ? [chunk.data] : []));
    output.data = Buffer.concat(pieces);
  }
  return reply;
}

/** The program without its inputs' bytes, then chunks that are views of those. */
function split(request: ExecuteRequest): ExecuteBidiRequest[] {
  const inputs = { ...request.inputs };
  const parts: ExecuteBidiRequest[] = [{ program: { ...request, inputs } }];
  for (const [name, { data, ...header }] of Object.entries(inputs)) {
    if (!(data instanceof Uint8Array)) continue;
    inputs[name] = header;
    for (let start = 0; start < data.length; start += CHUNK_BYTES) {
      parts.push({ chunk: { name, data: data.subarray(start, start + CHUNK_BYTES) } });
    }
  }
  return parts;
}
