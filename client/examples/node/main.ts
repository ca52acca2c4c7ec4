// A tour of tensift from Node. docs/languages.md says how to run it.

import assert from "node:assert";
import { randomUUID } from "node:crypto";
import { promisify } from "node:util";

import type { ServiceError } from "@grpc/grpc-js";

import { client, metadata } from "./client.ts";
import type { DeleteTensorRequest } from "./generated/tensift/v1/DeleteTensorRequest.ts";
import type { ExecuteRequest } from "./generated/tensift/v1/ExecuteRequest.ts";
import type { ExecuteResponse__Output } from "./generated/tensift/v1/ExecuteResponse.ts";
import type { Step } from "./generated/tensift/v1/Step.ts";
import { decode, encode, stream } from "./tensors.ts";

const options = { deadline: Date.now() + 60_000 };

const execute = promisify<ExecuteRequest, ExecuteResponse__Output | undefined>((request, done) =>
  client.execute(request, metadata, options, done),
);
const deleteTensor = promisify<DeleteTensorRequest, unknown>((request, done) =>
  client.deleteTensor(request, metadata, options, done),
);

/** Prints the result's shape and its last few elements. */
function show(label: string, reply: ExecuteResponse__Output | undefined): void {
  const result = reply?.outputs["result"];
  const last = decode("DTYPE_FLOAT32", result).subarray(-6);
  console.log(`${label}: shape [${result?.shape.join(" ")}], ending in [${last.join(" ")}]`);
}

/** `mask = x > bound` */
function maskAbove(bound: number): Step {
  const b = { scalar: { floatValue: bound } };
  return { name: "mask", compare: { op: "OP_GREATER", a: { name: "x" }, b } };
}

const x = encode("DTYPE_FLOAT32", Float32Array.of(1, 2, 3, 4, 5, 6));
const mask = encode("DTYPE_BOOL", Uint8Array.of(1, 0, 1, 0, 1, 0));

const select: Step = { maskedSelect: { x: "x", mask: "mask" } };
show("select", await execute({ inputs: { x, mask }, steps: [select] }));

const assign: Step = {
  maskedAssign: { x: "x", mask: "mask", value: { scalar: { floatValue: 0 } } },
};
show("assign", await execute({ inputs: { x, mask }, steps: [assign] }));

const like = { shape: [2, 3] }; // Only its shape counts.
const reshape: Step = { reshapeLike: { x: "x", like: "like" } };
show("reshape_like", await execute({ inputs: { x, like }, steps: [reshape] }));

// Send 16 MiB and get 8 MiB back, where one message holds 4 MiB.
const ramp = new Float32Array(1 << 22).map((_, i) => i + 1);
const large: ExecuteRequest = {
  inputs: { x: encode("DTYPE_FLOAT32", ramp) },
  steps: [maskAbove(ramp.length / 2), select],
};
show("stream", await stream(client, large, metadata, options));

// Leave x on the server, and then query it without sending it again. It replaces no tensor, and
// expires if this program dies before the delete.
const namespace = process.env["TENSIFT_NAMESPACE"];
const name = `example-${randomUUID()}`;
const store: Step = { store: { name, value: "x", ifAbsent: true, ttlMillis: 600_000 } };
await execute({ namespace, inputs: { x }, steps: [store] });
const load: Step = { name: "x", load: { name } };
show("resident", await execute({ namespace, steps: [load, maskAbove(4), select] }));
await deleteTensor({ namespace, name });

// Tell one failure from the others by its reason.
const short = encode("DTYPE_BOOL", Uint8Array.of(1, 0));
await execute({ inputs: { x, mask: short }, steps: [select] }).then(
  () => assert.fail("the server took a mask that is too short"),
  (error: ServiceError) => {
    if (!error.metadata.get("tensift-reason").includes("SHAPE_MISMATCH")) throw error;
    console.log(`refused: ${error.details}`);
  },
);

client.close();
