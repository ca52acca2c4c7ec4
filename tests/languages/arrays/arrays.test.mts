// What only the Node client has: its arrays, its numbers and its two kinds of module.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { after, test } from "node:test";

import { Client, Tensor, type Variables } from "tensift";

const client = new Client(process.env.SERVER);
after(() => client.close());

const echo = (x: Variables[string]) => client.eval("x", { x });

test("arrays and numbers come back as they were meant", async () => {
  const cases: [Variables[string], Tensor][] = [
    [[[1n, 2n]], new Tensor(BigInt64Array.of(1n, 2n), [1, 2])],
    [[1, 2], new Tensor(Float64Array.of(1, 2))],
    [structuredClone(Tensor.from([[true]])), new Tensor(Uint8Array.of(1), [1, 1], "bool")],
    [[true, false], new Tensor(Uint8Array.of(1, 0), [2], "bool")],
    [[], new Tensor(new Float64Array())],
    [Buffer.from("abc").subarray(1), new Tensor(Uint8Array.of(98, 99))],
    [Float32Array.of(1, 2, 3).subarray(1, 2), new Tensor(Float32Array.of(2))],
    [
      new Tensor(Uint8Array.of(9, 0, 128, 2, 0, 0, 255, 1, 0, 64).subarray(1), [9], "bool"),
      new Tensor(Uint8Array.of(0, 1, 1, 0, 0, 1, 1, 0, 1), [9], "bool"),
    ],
    [2n ** 63n, new Tensor(BigUint64Array.of(2n ** 63n), [])],
    [-0, new Tensor(Float64Array.of(-0), [])],
    [0, new Tensor(BigInt64Array.of(0n), [])],
    [false, new Tensor(Uint8Array.of(0), [], "bool")],
  ];
  for (const [given, wanted] of cases) assert.deepEqual(await echo(given), wanted);
});

test("what is no tensor is refused", async () => {
  await assert.rejects(echo([[1], [1, 2]]), { reason: "INVALID_TENSOR" });
  await assert.rejects(echo(2n ** 64n), { reason: "SCALAR_OVERFLOW" });
  for (const odd of ["@other", null, undefined, [1, "2"], [1, , 2], {}]) {
    await assert.rejects(echo(odd as never), { reason: "WRONG_DTYPE", message: /^x: / });
  }
  await assert.rejects(client.eval("1, 2"), { reason: "INVALID_PROGRAM" });
  await assert.rejects(client.put("t", [1], { ifVersion: null as never }), {
    reason: "INVALID_VALUE",
  });
  await assert.rejects(client.put("t", [1], { signal: AbortSignal.abort() }), {
    reason: "CANCELLED",
  });
  assert.throws(() => new Tensor(Int8Array.of(1), [2]), { reason: "INVALID_TENSOR" });
  assert.throws(() => new Tensor(Int8Array.of(1), [1], "bool"), { reason: "WRONG_DTYPE" });
  assert.throws(() => new Client("http://localhost"), { reason: "INVALID_VALUE" });
});

test("a condition that is misspelt, or a name, writes nothing", async () => {
  await client.put("guarded", [0]);
  const write = (options: object) => client.run("@guarded += 1", {}, { writes: true, ...options });
  await assert.rejects(write({ ifVersions: new Map([["guarded", 1]]) }), {
    reason: "VERSION_MISMATCH",
  });
  for (const call of [
    () => write({ ifVersion: 1 }),
    () => write({ ifVersions: 1 }),
    () => client.put("guarded", [1], 1 as never),
    () => client.put("a\ud800", [1]),
  ]) {
    await assert.rejects(call, { reason: "INVALID_VALUE" });
  }
  const { data } = await client.get("guarded", { timeoutMs: Number.MAX_SAFE_INTEGER });
  assert.deepEqual(data, Float64Array.of(0));
});

test("more watches than a connection takes", async () => {
  await client.put("n", [0n]);
  const watches = Array.from({ length: 300 }, () => client.watch("@n"));
  await Promise.all(watches.map((watch) => watch.next()));
  const changes = Promise.all(watches.map((watch) => watch.next()));
  await client.run("@n += 1", {}, { writes: true });
  for (const { value } of await changes) assert.equal(value.results[0]!.data[0], 1n);
});

test("require gives the same classes", () => {
  assert.equal(createRequire(import.meta.url)("tensift").Client, Client);
});
