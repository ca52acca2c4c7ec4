// The protocol's messages as bytes.

import { loadSync, type ServiceDefinition } from "@grpc/proto-loader";

import type { ExecuteBidiRequest } from "./generated/tensift/v1/ExecuteBidiRequest";

// These must match the flags that the types are generated with, in package.json.
const SERVICE = loadSync("tensift/v1/service.proto", {
  includeDirs: [__dirname],
  longs: Number,
  enums: String,
  defaults: true,
})["tensift.v1.TensorService"] as ServiceDefinition;

interface Method {
  path: string;
  /** Each request as one or more runs of bytes. */
  encode(requests: Iterable<object>): Iterable<Uint8Array[]>;
  decode(message: Buffer): object;
}

export function methodNamed(name: string): Method {
  const { path, requestSerialize, responseDeserialize } = SERVICE[name]!;
  function* encode(requests: Iterable<ExecuteBidiRequest>): Iterable<Uint8Array[]> {
    for (const request of requests) {
      const { chunk } = request;
      yield chunk ? chunkParts(chunk.name!, chunk.data as Uint8Array) : [requestSerialize(request)];
    }
  }
  return { path, encode, decode: responseDeserialize };
}

/** An ExecuteBidiRequest with a chunk, whose data protobuf would copy. */
function chunkParts(name: string, data: Uint8Array): Uint8Array[] {
  const label = Buffer.from(name);
  const fields = [...lengthOf(1, label.length), ...label, ...lengthOf(2, data.length)];
  return [Uint8Array.of(...lengthOf(2, fields.length + data.length), ...fields), data];
}

/** What precedes the bytes of a field: its tag, and their length as a varint. */
function lengthOf(field: number, length: number): number[] {
  const bytes = [(field << 3) | 2];
  for (; length > 0x7f; length >>>= 7) bytes.push((length & 0x7f) | 0x80);
  return [...bytes, length];
}
