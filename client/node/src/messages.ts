// The protocol's messages as bytes.

import { loadSync, type ServiceDefinition } from "@grpc/proto-loader";

// These must match the flags that the types are generated with, in package.json.
const SERVICE = loadSync("tensift/v1/service.proto", {
  includeDirs: [__dirname],
  longs: Number,
  enums: String,
  defaults: true,
})["tensift.v1.TensorService"] as ServiceDefinition;

/** A message as runs of bytes, so that a tensor's need not be copied. */
export type Bytes = Uint8Array[];

/** Some of an input's bytes, and where in it they belong. */
export interface Piece {
  name: string;
  offset: number;
  data: Uint8Array;
}

export const methodNamed = (name: string) => SERVICE[name]!;

/** An ExecuteBidiRequest. */
export const encodeChunk = (piece: Piece): Bytes => chunkField(2, piece);

/** An UploadPartRequest. */
export function encodePart(piece: Piece): Bytes {
  const offset = methodNamed("UploadPart").requestSerialize({ offset: piece.offset });
  return [offset, ...chunkField(1, piece)];
}

/** A field that holds a Chunk, whose data protobuf would copy. */
function chunkField(field: number, { name, data }: Piece): Bytes {
  const label = Buffer.from(name);
  const head = [...lengthOf(1, label.length), ...label, ...lengthOf(2, data.length)];
  return [Uint8Array.of(...lengthOf(field, head.length + data.length), ...head), data];
}

/** What precedes the bytes of a field: its tag, and their length as a varint. */
function lengthOf(field: number, length: number): number[] {
  const bytes = [(field << 3) | 2];
  for (; length > 0x7f; length >>>= 7) bytes.push((length & 0x7f) | 0x80);
  return [...bytes, length];
}
