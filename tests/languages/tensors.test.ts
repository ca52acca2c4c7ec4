import assert from "node:assert/strict";
import { after, test } from "node:test";

import type { ServiceError } from "@grpc/grpc-js";

import { client } from "./client.ts";
import type { ExecuteRequest } from "./generated/tensift/v1/ExecuteRequest.ts";
import type { Tensor } from "./generated/tensift/v1/Tensor.ts";
import { type ArrayOf, decode, type Dtype, encode, stream } from "./tensors.ts";

after(() => client.close());

async function echo(x: Tensor, options: ExecuteRequest = {}) {
  const reply = await stream(client, { inputs: { x }, outputs: [{ name: "x" }], ...options });
  assert(reply.outputs["x"]);
  return reply.outputs["x"];
}

// The server's own reading of the bytes, as lists, shows that encode is right. A round trip then
// shows that decode is.
function check<D extends Dtype>(dtype: D, values: ArrayOf<D>, listed = values.join()) {
  test(dtype, async () => {
    const { bools, ints, uints, floats } = await echo(encode(dtype, values), {
      encoding: "ENCODING_LISTS",
    });
    assert.equal([...bools, ...ints, ...uints, ...floats].join(), listed);

    const rows = 400_001; // Past one chunk in every dtype, and past one message in some.
    const bytes = new Uint8Array(values.buffer);
    const large = Reflect.construct(values.constructor, [
      Buffer.alloc(rows * bytes.length, bytes).buffer,
    ]);
    for (const [sent, shape] of [
      [values.subarray(1, 2), []],
      [values.subarray(0, 0), [2, 0]],
      [large, [rows, values.length]],
    ]) {
      const x = await echo(encode(dtype, sent, shape));
      assert.deepEqual(x.shape.map(Number), shape);
      assert.deepEqual(decode(dtype, x), sent);
    }
  });
}

check("DTYPE_BOOL", Uint8Array.of(0, 1, 2), "false,true,true");
check("DTYPE_INT8", Int8Array.of(-128, 1, 127));
check("DTYPE_INT16", Int16Array.of(-32768, 1, 32767));
check("DTYPE_INT32", Int32Array.of(-(2 ** 31), 1, 2 ** 31 - 1));
check("DTYPE_INT64", BigInt64Array.of(-(2n ** 63n), 2n ** 63n - 1n));
check("DTYPE_UINT8", Uint8Array.of(0, 1, 255));
check("DTYPE_UINT16", Uint16Array.of(0, 1, 65535));
check("DTYPE_UINT32", Uint32Array.of(1, 2 ** 32 - 1));
check("DTYPE_UINT64", BigUint64Array.of(1n, 2n ** 64n - 1n));
check("DTYPE_FLOAT16", Float16Array.of(-1.5, 65504));
check("DTYPE_FLOAT32", Float32Array.of(-1.5, Infinity));
check("DTYPE_FLOAT64", Float64Array.of(0.1, 5e-324));

test("a NaN keeps its bits", async () => {
  const signalling = Uint32Array.of(0x7f800123);
  const x = await echo(encode("DTYPE_FLOAT32", new Float32Array(signalling.buffer)));
  assert.deepEqual(new Uint32Array(decode("DTYPE_FLOAT32", x).buffer), signalling);
});

test("decode takes elements at an odd offset", async () => {
  const x = await echo(encode("DTYPE_INT16", Int16Array.of(0)));
  x.data = Buffer.alloc(3, "abc").subarray(1);
  assert.deepEqual(decode("DTYPE_INT16", x), Int16Array.of(0x6362));
});

test("stream keeps tensors apart and leaves the request alone", async () => {
  const a = new Int32Array(1 << 18).fill(1);
  const b = new Int32Array(1 << 19).fill(2);
  const request = (): ExecuteRequest => ({
    inputs: {
      a: encode("DTYPE_INT32", a),
      b: encode("DTYPE_INT32", b),
      list: { dtype: "DTYPE_INT32", ints: [7] },
      c: encode("DTYPE_INT32", Int32Array.of(1, 2)),
    },
    outputs: [{ name: "a" }, { name: "b" }, { name: "list" }, { name: "c", shapeOnly: true }],
  });
  const sent = request();
  const { outputs } = await stream(client, sent);
  for (const [name, expected] of Object.entries({ a, b, list: Int32Array.of(7) })) {
    assert.deepEqual(decode("DTYPE_INT32", outputs[name]), expected);
  }
  assert.throws(() => decode("DTYPE_INT32", outputs["c"]), /takes 8 bytes, but has 0/);
  assert.deepEqual(sent, request());
});

test("another dtype is refused", async () => {
  // @ts-expect-error Plain JavaScript has no such check.
  assert.throws(() => encode("DTYPE_FLOAT32", Int32Array.of(1)), /Float32Array, not Int32Array/);
  const x = await echo(encode("DTYPE_INT32", Int32Array.of(1)));
  assert.throws(() => decode("DTYPE_FLOAT32", x), /is DTYPE_INT32, not DTYPE_FLOAT32/);
});

for (const [reason, x] of Object.entries({
  MEMORY_LIMIT: encode("DTYPE_INT8", new Int8Array(1 << 27)), // Before the first chunk.
  INVALID_TENSOR: encode("DTYPE_INT8", Int8Array.of(1, 2), [3]), // After the last.
})) {
  test(`stream reports ${reason}`, async () => {
    await assert.rejects(echo(x), (error: ServiceError) =>
      error.metadata.get("tensift-reason").includes(reason),
    );
  });
}
