// The chunks of an upload. On a long link one stream moves about 1 MiB in a round trip. So other
// pieces travel meanwhile as *parts*, each in an UploadPart call, starting from the far end.

import { setTimeout as sleep } from "node:timers/promises";

import { type Bytes, encodeChunk, encodePart, methodNamed, type Piece } from "./messages";
import { CHUNK_BYTES } from "./program";

const FEWEST_PIECES = 4;
const MOST_PARTS = 64;
const SHORT_TRIP_MS = 4;
/** Parts begin once a stream has fallen behind this pace. */
const HEAD_START_MS = 10;
const BRISK_CHUNK_MS = 3;
/** What is on its way may take this long at the last rate, so a slow link gets few parts. */
const MOST_QUEUED_MS = 1500;
const PART_TIMEOUT_MS = 10_000;
const STREAM_PAUSE_MS = 1000;
/** No parts go for this long once one has missed a live upload, as most do behind a balancer. */
const REST_MS = 60_000;

const OK = 0;
const NOT_FOUND = 5;

/** What a client's uploads know of the link. */
export interface Pace {
  /** An answer has come so soon that one stream fills the link. */
  isNear: boolean;
  /** The pieces that it moves in MOST_QUEUED_MS, once an upload has been slow. */
  room: number;
  /** In progress. */
  uploads: number;
  /** On the clock of `performance.now`. */
  noPartsUntil: number;
}

/** Makes a call with the upload's headers, and yields its gRPC status, or NaN if none came. */
export type SideCall = (path: string, request: Bytes, signal: AbortSignal) => Promise<number>;

/** One attempt's. Stop it once its call is over. */
export class Upload {
  /** The pieces that are neither delivered nor on their way, in order. */
  readonly #unsent: number[];
  /** The stream has had all before this one. */
  #front = 0;
  #places = MOST_PARTS;
  readonly #parts = new Set<AbortController>();
  readonly #stopped = new AbortController();
  #wake = () => {};
  #hasStrays = false;
  #delivered = 0;
  readonly #began = performance.now();

  constructor(
    private readonly pieces: Piece[],
    private readonly pace: Pace,
    private readonly call: SideCall,
  ) {
    this.#unsent = [...pieces.keys()];
    pace.uploads++;
  }

  /** The stream's messages. Ask for each once the one before has left. */
  async *messages(program: Bytes): AsyncGenerator<Bytes> {
    yield program;
    // Sending chunks would keep the event loop from noticing a quick answer.
    if (this.#takesParts) await Promise.race([this.#probe(), sleep(SHORT_TRIP_MS)]);
    while (await this.#runParts()) {
      if (this.#unsent[0] === this.#front) this.#unsent.shift();
      const piece = this.pieces[this.#front++]!;
      yield encodeChunk(piece);
      if (piece.data.length === CHUNK_BYTES) this.#noteDelivery();
    }
    if (this.#hasStrays) this.pace.noPartsUntil = performance.now() + REST_MS;
  }

  stop(): void {
    this.pace.uploads--;
    for (const call of [this.#stopped, ...this.#parts]) call.abort();
  }

  get #takesParts(): boolean {
    const isLarge = this.pieces.length >= FEWEST_PIECES;
    const areWanted = !this.pace.isNear && performance.now() >= this.pace.noPartsUntil;
    return isLarge && areWanted && !this.#hasStrays && !this.#stopped.signal.aborted;
  }

  /** Times a health check, to tell a long link from a busy server, where parts only add work. */
  async #probe(): Promise<void> {
    const began = performance.now();
    const status = await this.call("/grpc.health.v1.Health/Check", [], this.#stopped.signal);
    this.pace.isNear ||= status === OK && performance.now() - began < SHORT_TRIP_MS;
  }

  /**
   * Says whether the stream has more to send. While parts are on their way it sends a chunk a
   * second: enough not to be taken for stalled, and too little to take the connection's window from
   * them. Its chunks come in order, so it may repeat some.
   */
  async #runParts(): Promise<boolean> {
    let isDue = false;
    const pause = setTimeout(() => {
      isDue = true;
      this.#wake();
    }, STREAM_PAUSE_MS);
    while ((!isDue || this.#unsent.length === 0) && this.#sendParts()) {
      await new Promise<void>((resolve) => (this.#wake = resolve));
    }
    clearTimeout(pause);
    return this.#unsent.length > 0;
  }

  /** Says whether any are on their way. */
  #sendParts(): boolean {
    const allowed = Math.min(this.pace.room, this.#places / this.pace.uploads);
    while (this.#unsent.length > 0 && this.#parts.size + 1 <= allowed && this.#takesParts) {
      void this.#sendPart(this.#unsent.pop()!);
    }
    return this.#parts.size > 0;
  }

  async #sendPart(number: number): Promise<void> {
    const part = new AbortController();
    const timeout = setTimeout(() => part.abort(), PART_TIMEOUT_MS);
    this.#parts.add(part);
    const request = encodePart(this.pieces[number]!);
    const status = await this.call(methodNamed("UploadPart").path, request, part.signal);
    this.#hasStrays ||= status === NOT_FOUND;
    if (status === OK) {
      this.#noteDelivery();
    } else {
      this.#places--; // So a server that takes no parts soon gets none.
      const at = this.#unsent.findLastIndex((other) => other < number) + 1;
      if (number >= this.#front) this.#unsent.splice(at, 0, number);
    }
    clearTimeout(timeout);
    this.#parts.delete(part);
    this.#wake();
  }

  #noteDelivery(): void {
    const elapsed = performance.now() - this.#began;
    // Until the upload had been admitted, which this shows, parts failed for nothing.
    if (this.#delivered++ === 0) this.#places = MOST_PARTS;
    if (this.pace.room > 0 || elapsed > HEAD_START_MS + BRISK_CHUNK_MS * this.#delivered) {
      this.pace.room = (this.#delivered * MOST_QUEUED_MS) / elapsed;
    }
  }
}
