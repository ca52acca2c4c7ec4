import { checkOptions, checkString, checkVersion } from "./checks";
import { Connection, LONGEST_TIMEOUT_MS, type Terms } from "./connection";
import { TensiftError } from "./errors";
import type { DeleteTensorRequest } from "./generated/tensift/v1/DeleteTensorRequest";
import type { DeleteTensorResponse__Output } from "./generated/tensift/v1/DeleteTensorResponse";
import type { ListTensorsRequest } from "./generated/tensift/v1/ListTensorsRequest";
import type { ListTensorsResponse__Output } from "./generated/tensift/v1/ListTensorsResponse";
import type { WatchRequest } from "./generated/tensift/v1/WatchRequest";
import type { Piece } from "./messages";
import { CHUNK_BYTES, Program } from "./program";
import { Assembly, infoOf, single } from "./reply";
import type { Tensor, TensorLike } from "./tensor";
import type {
  CallOptions,
  ClientOptions,
  Info,
  PutOptions,
  Reply,
  Rows,
  RunOptions,
  Scalar,
  Variables,
  WriteOptions,
} from "./types";

/** The rest of a watch's message is for the text. */
const WATCH_INPUT_BYTES = 2 << 20;

/**
 * A client of one server, on which any number of calls may run at once. The arrays that a call is
 * given must not change until it settles. Each failure is a TensiftError.
 */
export class Client {
  readonly #options: ClientOptions;
  readonly #connection: Connection;

  /** The address is HOST:PORT or unix:PATH. The first call connects, or fails with UNREACHABLE. */
  constructor(address = "localhost:50051", options: ClientOptions = {}) {
    checkOptions(options, ["token", "namespace", "device", "tls", "timeoutMs", "retries"]);
    this.#options = { ...options };
    this.#connection = new Connection(address, this.#options);
  }

  /** Cancels the calls in flight. Resident tensors stay. */
  close(): void {
    this.#connection.close();
  }

  /** The one result of a text that writes nothing. docs/text.md is the reference for texts. */
  async eval(text: string, variables: Variables = {}, options: CallOptions = {}): Promise<Tensor> {
    const terms = this.#terms(options);
    return only(await this.#execute(this.#program().withText(text, variables, {}), terms));
  }

  /** Runs a text as one request, of whose writes all land or none. */
  async run(text: string, variables: Variables = {}, options: RunOptions = {}): Promise<Reply> {
    const terms = this.#terms(options, "writes", "ifVersions");
    return this.#execute(this.#program().withText(text, variables, options), terms);
  }

  /**
   * The elements of x where the bool mask is true, as a 1-d tensor. The two broadcast against each
   * other at their last axes. To pick rows, evaluate "x[mask]".
   */
  async maskedSelect(x: TensorLike, mask: TensorLike, options: CallOptions = {}): Promise<Tensor> {
    const p = this.#program();
    p.with({ maskedSelect: { x: p.input("x", x), mask: p.input("mask", mask) } });
    return only(await this.#execute(p, this.#terms(options)));
  }

  /** x as it is after NumPy's `x[mask] = value`. */
  async maskedAssign(
    x: TensorLike,
    mask: TensorLike,
    value: Scalar | TensorLike,
    options: CallOptions = {},
  ): Promise<Tensor> {
    const p = this.#program();
    p.with({
      maskedAssign: {
        x: p.input("x", x),
        mask: p.input("mask", mask),
        value: p.operand("value", value),
      },
    });
    return only(await this.#execute(p, this.#terms(options)));
  }

  /** x with the shape of `like`, whose elements are not sent. */
  async reshapeLike(
    x: TensorLike,
    like: TensorLike | { shape: readonly number[] },
    options: CallOptions = {},
  ): Promise<Tensor> {
    const p = this.#program();
    p.with({ reshapeLike: { x: p.input("x", x), like: p.shape("like", like) } });
    return only(await this.#execute(p, this.#terms(options)));
  }

  /** Keeps x on the server under the name, in place of what had it. */
  async put(name: string, x: TensorLike, options: PutOptions = {}): Promise<Info> {
    const terms = this.#terms(options, "ifVersion", "ifAbsent", "ttlMs", "transient");
    const { ifAbsent, ttlMs, transient } = options;
    if (ttlMs !== undefined && !(ttlMs > 0)) {
      throw new TensiftError(
        "INVALID_VALUE",
        `ttlMs is ${ttlMs}; it must be positive, or Infinity`,
      );
    }
    const ttlMillis = ttlMs === Infinity ? 0 : ttlMs && Math.ceil(ttlMs);
    const settings = { ifVersion: checkVersion(options.ifVersion), ifAbsent, ttlMillis, transient };
    const p = this.#program();
    p.with({ store: { name: checkString(name), value: p.input("x", x), ...settings } });
    return (await this.#execute(p, terms)).residents.get(name)!;
  }

  /** A resident tensor, and which version that is. */
  async get(name: string, options: CallOptions = {}): Promise<Tensor & { version: number }> {
    const p = this.#program().with({ load: { name: checkString(name) } });
    const reply = await this.#execute(p, this.#terms(options));
    return Object.assign(only(reply), { version: reply.residents.get(name)!.version });
  }

  /** Adds rows to the end of a resident tensor. Returns the tensor, and where they landed. */
  async append(name: string, rows: TensorLike, options: WriteOptions = {}): Promise<Info & Rows> {
    const terms = this.#terms(options, "ifVersion");
    const ifVersion = checkVersion(options.ifVersion);
    const p = this.#program();
    p.with({ append: { name: checkString(name), rows: p.input("rows", rows), ifVersion } });
    const { residents, appended } = await this.#execute(p, terms);
    return { ...residents.get(name)!, ...appended.get(name)! };
  }

  /** The resident tensors whose names start with the prefix, in the order of their names. */
  async list(prefix = "", options: CallOptions = {}): Promise<Info[]> {
    const terms = this.#terms(options);
    const { namespace } = this.#options;
    const request: ListTensorsRequest = { namespace, prefix: checkString(prefix) };
    const all: Info[] = [];
    do {
      const page = await this.#ask(
        "ListTensors",
        request,
        terms,
        (one: ListTensorsResponse__Output) => one,
      );
      all.push(...page.tensors.map(infoOf));
      request.pageToken = page.nextPageToken;
    } while (request.pageToken);
    return all;
  }

  /** Removes a resident tensor, and returns what it was. */
  async delete(name: string, options: WriteOptions = {}): Promise<Info> {
    const terms = { ...this.#terms(options, "ifVersion"), writes: true };
    const request: DeleteTensorRequest = {
      namespace: this.#options.namespace,
      name: checkString(name),
      ifVersion: checkVersion(options.ifVersion),
    };
    return this.#ask("DeleteTensor", request, terms, ({ tensor }: DeleteTensorResponse__Output) =>
      infoOf(tensor!),
    );
  }

  /**
   * What `run` gives for a text that only reads: now, and again whenever a tensor that it reads has
   * changed. Each answer is the newest state, so a slow loop skips some. The wait outlasts a restart
   * of the server. `timeoutMs` bounds each wait, and the client's own only the first.
   */
  async *watch(
    text: string,
    variables: Variables = {},
    options: CallOptions = {},
  ): AsyncGenerator<Reply, never> {
    const p = this.#program().withText(text, variables, {});
    if (p.inputBytes > WATCH_INPUT_BYTES) {
      const sizes = `take ${p.inputBytes} bytes, and the limit is ${WATCH_INPUT_BYTES}`;
      throw new TensiftError(
        "LIMIT_EXCEEDED",
        `the watch's variables ${sizes}; make them resident tensors`,
      );
    }
    // A call for each answer leaves no stale one waiting in a buffer.
    const request: WatchRequest = { program: p.whole(), once: true };
    const later = { ...options, timeoutMs: options.timeoutMs ?? Infinity };
    for (let terms = this.#terms(options); ; terms = { ...this.#terms(later), endless: true }) {
      const reply = await this.#download("Watch", request, terms);
      request.seenVersions = Object.fromEntries(
        [...reply.residents].map(([name, { version }]) => [name, version]),
      );
      yield reply;
    }
  }

  #program(): Program {
    return new Program(this.#options);
  }

  /** `more` are the options that the call has besides those of every call. */
  #terms(options: CallOptions, ...more: string[]): Terms {
    checkOptions(options, [...more, "timeoutMs", "signal"]);
    const timeoutMs = options.timeoutMs ?? this.#options.timeoutMs ?? Infinity;
    const deadline =
      timeoutMs > LONGEST_TIMEOUT_MS ? Infinity : performance.now() + Number(timeoutMs);
    return { deadline, signal: options.signal, writes: false };
  }

  /** Picks the call by the rule in docs/protocol.md. */
  async #execute(p: Program, given: Terms): Promise<Reply> {
    const terms = { ...given, writes: p.writes };
    if (p.inputBytes > CHUNK_BYTES) {
      const { program, pieces } = p.apart();
      return this.#download("ExecuteBidi", { program }, terms, pieces);
    }
    if (!p.readsResident) {
      try {
        return await this.#ask("Execute", p.whole(), terms, Assembly.whole);
      } catch (error) {
        // After that one, nothing was stored.
        if ((error as TensiftError).reason !== "REPLY_TOO_LARGE") throw error;
      }
    }
    return this.#download("ExecuteStream", p.whole(), terms);
  }

  #ask<Message, Result>(
    method: string,
    request: object,
    terms: Terms,
    decode: (message: Message) => Result,
  ): Promise<Result> {
    const receiver = () => single(decode);
    return this.#connection.call({ ...terms, method, request, receiver });
  }

  #download(method: string, request: object, terms: Terms, pieces?: Piece[]): Promise<Reply> {
    return this.#connection.call({
      ...terms,
      method,
      request,
      pieces,
      receiver: () => new Assembly(),
    });
  }
}

function only({ results }: Reply): Tensor {
  if (results.length === 1) return results[0]!;
  throw new TensiftError("INVALID_PROGRAM", `the text has ${results.length} results; use run`);
}
