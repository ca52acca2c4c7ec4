import type { Failure } from "./failures";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 5000;
const POLL_PERIOD_MS = 100;

/** The pauses between the attempts of one call, by the rules in docs/protocol.md. */
export class Backoff {
  #done = 0;
  #pollUntil = 0;

  constructor(private readonly retries: number) {}

  /**
   * The milliseconds to wait, or undefined if the call must not be repeated. A server that was never
   * reached is taken to be absent, so that a wrong address fails at once. An attempt with no
   * connection costs the server nothing, so it is made again and again through its pause.
   */
  after(
    { error, retryAfterMs = 0, unsent }: Failure,
    serverWasReached: boolean,
  ): number | undefined {
    const isLost = error.reason === "UNREACHABLE" && serverWasReached;
    if (!isLost && error.reason !== "OVERLOADED") return undefined;
    if (unsent && performance.now() < this.#pollUntil) return POLL_PERIOD_MS;
    if (this.#done >= this.retries) return undefined;
    const longest = Math.min(FIRST_PAUSE_MS * (isLost ? 3 : 2) ** this.#done++, LONGEST_PAUSE_MS);
    const pause = (longest * (1 + Math.random())) / 2;
    if (!unsent) return retryAfterMs + pause;
    this.#pollUntil = performance.now() + pause;
    return Math.min(pause, POLL_PERIOD_MS);
  }
}
