import { checkString, checkVersion, entriesOf } from "./checks";
import { TensiftError } from "./errors";
import type { Dtype } from "./generated/tensift/v1/Dtype";
import type { ExecuteRequest } from "./generated/tensift/v1/ExecuteRequest";
import type { Operand } from "./generated/tensift/v1/Operand";
import type { Parameter } from "./generated/tensift/v1/Parameter";
import type { Scalar as WireScalar } from "./generated/tensift/v1/Scalar";
import type { Step } from "./generated/tensift/v1/Step";
import type { Tensor as WireTensor } from "./generated/tensift/v1/Tensor";
import type { Piece } from "./messages";
import { bytesOf, type Data, isShape, packed, Tensor, type TensorLike } from "./tensor";
import type { ClientOptions, RunOptions, Scalar, Variables } from "./types";

export const CHUNK_BYTES = 1 << 20;

/** Its inputs' elements stay apart until the call is chosen. */
export class Program {
  writes = false;
  readsResident = false;
  readonly #inputs: Record<string, WireTensor> = Object.create(null);
  readonly #elements = new Map<string, Data>();
  readonly #request: ExecuteRequest;

  constructor({ namespace, device }: ClientOptions) {
    this.#request = { namespace, device, inputs: this.#inputs };
  }

  with(step: Step): this {
    this.#request.steps = [step];
    this.writes = Boolean(step.store ?? step.append);
    this.readsResident = Boolean(step.load);
    return this;
  }

  withText(
    text: string,
    variables: Variables,
    { writes = false, ifVersions: versions = {} }: RunOptions,
  ): this {
    const parameters: Record<string, Parameter> = Object.create(null);
    this.writes = writes;
    this.readsResident = checkString(text).includes("@");
    for (const [name, value] of entriesOf(variables)) {
      if (isScalar(value)) {
        parameters[name] = { scalar: encodeScalar(name, value) };
      } else if (typeof value === "object" && value !== null && "resident" in value) {
        parameters[name] = { resident: checkString(value.resident) };
        this.readsResident = true;
      } else {
        this.input(name, value);
      }
    }
    const ifVersions = Object.fromEntries(
      entriesOf(versions).map(([name, version]) => [
        checkString(name),
        checkVersion(version ?? NaN)!,
      ]),
    );
    Object.assign(this.#request, { text, parameters, writes, ifVersions } satisfies ExecuteRequest);
    return this;
  }

  /** Adds a tensor, and returns its name. */
  input(name: string, value: TensorLike): string {
    const { dtype, shape, data } = tensorFor(name, value);
    const bitPacked = dtype === "bool";
    this.#inputs[name] = {
      dtype: `DTYPE_${dtype.toUpperCase()}` as Dtype,
      shape: [...shape],
      bitPacked,
    };
    this.#elements.set(name, bitPacked ? packed(data) : data);
    return name;
  }

  /** The same for a tensor whose elements stay here. */
  shape(name: string, value: TensorLike | { shape: readonly number[] }): string {
    const { shape } =
      "shape" in Object(value) ? (value as Tensor) : tensorFor(name, value as TensorLike);
    if (!isShape(shape))
      throw new TensiftError("INVALID_TENSOR", `${name}: [${shape}] is no shape`);
    this.#inputs[name] = { shape: [...shape] };
    return name;
  }

  operand(name: string, value: Scalar | TensorLike): Operand {
    return isScalar(value)
      ? { scalar: encodeScalar(name, value) }
      : { name: this.input(name, value) };
  }

  get inputBytes(): number {
    return [...this.#elements.values()].reduce((total, data) => total + data.byteLength, 0);
  }

  /** The request with its elements. */
  whole(): ExecuteRequest {
    for (const [name, data] of this.#elements)
      this.#inputs[name]!.data = bytesOf(data, 0, Infinity);
    return this.#request;
  }

  /** The request without its elements, and those in pieces. */
  apart(): { program: ExecuteRequest; pieces: Piece[] } {
    const pieces: Piece[] = [];
    for (const [name, data] of this.#elements) {
      for (let offset = 0; offset < data.byteLength; offset += CHUNK_BYTES) {
        pieces.push({ name, offset, data: bytesOf(data, offset, CHUNK_BYTES) });
      }
    }
    return { program: this.#request, pieces };
  }
}

function tensorFor(name: string, value: TensorLike): Tensor {
  try {
    return Tensor.from(value);
  } catch (error) {
    if (error instanceof TensiftError) error.message = `${name}: ${error.message}`;
    throw error;
  }
}

const isWhole = (n: number): boolean => Number.isSafeInteger(n) && !Object.is(n, -0);

function isScalar(value: unknown): value is Scalar {
  return ["number", "bigint", "boolean"].includes(typeof value);
}

function encodeScalar(name: string, value: Scalar): WireScalar {
  if (typeof value === "boolean") return { boolValue: value };
  if (typeof value === "number")
    return isWhole(value) ? { intValue: value } : { floatValue: value };
  if (value === BigInt.asIntN(64, value)) return { intValue: String(value) };
  if (value === BigInt.asUintN(64, value)) return { uintValue: String(value) };
  throw new TensiftError("SCALAR_OVERFLOW", `${name}: ${value} does not fit a 64-bit integer`);
}
