import { TensiftError } from "./errors";
import type { ExecuteResponse__Output as Header } from "./generated/tensift/v1/ExecuteResponse";
import type { ExecuteStreamResponse__Output as Part } from "./generated/tensift/v1/ExecuteStreamResponse";
import type { Resident__Output as Resident } from "./generated/tensift/v1/Resident";
import { bytesOf, type DType, Tensor } from "./tensor";
import type { Info, Reply } from "./types";

/** Takes the messages of one attempt's reply. */
export interface Receiver<Message, Result> {
  take(message: Message): void;
  finish(): Result;
}

/** For a reply of one message, which `decode` turns into the result. */
export function single<Message, Result>(
  decode: (message: Message) => Result,
): Receiver<Message, Result> {
  let only: Message | undefined;
  return {
    take: (message) => (only = message),
    finish: () => decode(only ?? broken("sent no reply")),
  };
}

/** Fills a reply's tensors as their bytes come. */
export class Assembly implements Receiver<Part, Reply> {
  #header?: Header;
  readonly #outputs = new Map<string, { tensor: Tensor; filled: number }>();

  static whole(header: Header): Reply {
    const assembly = new Assembly();
    assembly.#begin(header);
    return assembly.finish();
  }

  take({ header, chunk }: Part): void {
    if (header) this.#begin(header);
    if (chunk) this.#add(chunk.name, chunk.data);
  }

  finish(): Reply {
    const { residents, appended } = this.#header ?? broken("sent no reply");
    const results = [...this.#outputs].map(([name, { tensor, filled }]) =>
      filled === tensor.data.byteLength ? tensor : broken(`sent only part of ${name}`),
    );
    return {
      results,
      residents: new Map(residents.map((resident) => [resident.name, infoOf(resident)])),
      appended: new Map(Object.entries(appended)),
    };
  }

  #begin(header: Header): void {
    this.#header = header;
    const names = Object.keys(header.outputs).sort(
      (a, b) => a.length - b.length || (a < b ? -1 : 1),
    );
    for (const name of names) {
      const { dtype, shape, data } = header.outputs[name]!;
      this.#outputs.set(name, { tensor: Tensor.zeros(shape, dtypeOf(dtype)), filled: 0 });
      this.#add(name, data);
    }
  }

  #add(name: string, bytes: Uint8Array): void {
    const output = this.#outputs.get(name) ?? broken(`sent ${name}, which is no result`);
    const room = bytesOf(output.tensor.data, output.filled, bytes.length);
    if (room.length < bytes.length) broken(`sent more of ${name} than its shape calls for`);
    // On the wire any byte but 0 is true.
    room.set(output.tensor.dtype === "bool" ? bytes.map((byte) => (byte ? 1 : 0)) : bytes);
    output.filled += bytes.length;
  }
}

export function infoOf({ name, version, dtype, shape, device, ttlMillis }: Resident): Info {
  return { name, version, dtype: dtypeOf(dtype), shape, device, ttlMs: ttlMillis ?? Infinity };
}

const dtypeOf = (dtype: string): DType =>
  String(dtype).replace("DTYPE_", "").toLowerCase() as DType;

function broken(what: string): never {
  throw new TensiftError("INTERNAL", `the server ${what}`);
}
