import { TensiftError } from "./errors";

/** The array that holds each dtype. It has the bits of a float that JavaScript lacks. */
const ARRAYS = {
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float32: Float32Array,
  float64: Float64Array,
  // An array stands for the first dtype that it holds, so these have to be named.
  bool: Uint8Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  float8_e4m3fn: Uint8Array,
  float8_e5m2: Uint8Array,
  complex64: Float32Array,
  complex128: Float64Array,
};

/** NumPy's name for the type of the elements. */
export type DType = keyof typeof ARRAYS;

export type Data =
  | Int8Array
  | Int16Array
  | Int32Array
  | BigInt64Array
  | Uint8Array
  | Uint8ClampedArray
  | Uint16Array
  | Uint32Array
  | BigUint64Array
  | Float32Array
  | Float64Array;

type Nested = readonly (number | bigint | boolean | Nested)[];

/** A typed array is 1-d. Nested arrays of booleans are bool, of bigints int64, and else float64. */
export type TensorLike = Tensor | Data | Nested;

/** A dense array in row-major order. A complex element takes two numbers, the real part first. */
export class Tensor {
  readonly dtype: DType;
  readonly shape: readonly number[];

  /** It shares `data`. By default it is 1-d, and has the dtype of that array. */
  constructor(
    readonly data: Data,
    shape?: readonly number[],
    dtype?: DType,
  ) {
    // By name, which also holds for a Buffer, and for an array from a test runner's sandbox.
    const kind = data?.[Symbol.toStringTag]?.replace("Clamped", "");
    const own = (Object.keys(ARRAYS) as DType[]).find(
      (one) => ARRAYS[one].name === kind && one === (dtype ?? one),
    );
    if (!own) {
      const given = kind ?? (data === null ? "null" : typeof data);
      const wanted = dtype
        ? `the typed array of ${dtype}`
        : "an array, a number or { resident: name }";
      throw new TensiftError("WRONG_DTYPE", `expected ${wanted}, not ${given}`);
    }
    const size = data.length / numbersIn(own);
    this.dtype = own;
    this.shape = [...(shape ?? [size])];
    if (!isShape(this.shape) || sizeOf(this.shape) !== size) {
      throw new TensiftError(
        "INVALID_TENSOR",
        `${size} elements do not fill the shape [${this.shape.join(", ")}]`,
      );
    }
  }

  /** The value itself if it is a Tensor. */
  static from(value: TensorLike): Tensor {
    if (value instanceof Tensor) return value;
    if (Array.isArray(value)) return fromNested(value);
    // One that has been cloned, as for a worker, is a plain object.
    const { data = value, shape, dtype } = Object(value);
    return new Tensor(data, shape, dtype);
  }

  static zeros(shape: readonly number[], dtype: DType): Tensor {
    if (!Object.hasOwn(ARRAYS, dtype)) {
      throw new TensiftError("WRONG_DTYPE", `this package has no dtype ${dtype}`);
    }
    return new Tensor(new ARRAYS[dtype](sizeOf(shape) * numbersIn(dtype)), shape, dtype);
  }
}

const sizeOf = (shape: readonly number[]): number => shape.reduce((size, n) => size * n, 1);
const numbersIn = (dtype: DType): number => (dtype.startsWith("complex") ? 2 : 1);

function fromNested(nested: Nested): Tensor {
  const shape = [nested.length];
  let items: unknown[] = [...nested];
  while (Array.isArray(items[0]) && shape.length <= 64) {
    const length = items[0].length;
    if (!items.every((row) => Array.isArray(row) && row.length === length)) {
      throw new TensiftError("INVALID_TENSOR", "the rows of the array differ in length");
    }
    shape.push(length);
    items = (items as unknown[][]).flatMap((row) => [...row]);
  }
  const odd = items.findIndex((item) => !["number", "bigint", "boolean"].includes(typeof item));
  if (odd >= 0) {
    throw new TensiftError("WRONG_DTYPE", `element ${odd} of the array is no number or boolean`);
  }
  if (items.length === 0 || items.some((item) => typeof item === "number")) {
    return new Tensor(Float64Array.from(items, Number), shape);
  }
  if (items.every((item) => typeof item === "boolean")) {
    return new Tensor(Uint8Array.from(items, Number), shape, "bool");
  }
  const integers = (items as (bigint | boolean)[]).map(BigInt);
  if (integers.some((integer) => integer !== BigInt.asIntN(64, integer))) {
    throw new TensiftError("SCALAR_OVERFLOW", "an element does not fit int64; use a typed array");
  }
  return new Tensor(BigInt64Array.from(integers), shape);
}

export const isShape = (shape: readonly number[]): boolean =>
  Array.isArray(shape) && shape.every((n) => Number.isSafeInteger(n) && n >= 0);

/** `length` bytes of the elements from `start` on, or as many as there are, not copied. */
export function bytesOf(data: Data, start: number, length: number): Uint8Array {
  return new Uint8Array(
    data.buffer,
    data.byteOffset + start,
    Math.min(length, data.byteLength - start),
  );
}

/** One bit for each bool, the lowest first. */
export function packed(bools: Data): Uint8Array {
  const bits = new Uint8Array(Math.ceil(bools.length / 8));
  const view = new DataView(bools.buffer, bools.byteOffset, bools.byteLength);
  const fourBits = (at: number): number => {
    const word = view.getInt32(at, true);
    // Each byte that is not zero sets its top bit, and the product gathers those four.
    const tops = (((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word) & 0x80808080;
    return Math.imul(tops >>> 7, 0x10204080) >>> 28;
  };
  const whole = Math.floor(bools.length / 8);
  for (let i = 0; i < whole; i++) bits[i] = fourBits(8 * i) | (fourBits(8 * i + 4) << 4);
  for (let i = 8 * whole; i < bools.length; i++) bits[whole]! |= (bools[i] ? 1 : 0) << (i % 8);
  return bits;
}
