package tensift;

import java.util.OptionalLong;
import java.util.concurrent.ThreadLocalRandom;

/** The pauses between the attempts of one call, by the rules in docs/protocol.md. */
final class Backoff {
  private static final long FIRST_PAUSE_MILLIS = 100;
  private static final long LONGEST_PAUSE_MILLIS = 5000;
  private static final long POLL_PERIOD_MILLIS = 100;

  private final int retries;
  private int done;
  private long pollUntilNanos = System.nanoTime();

  Backoff(int retries) {
    this.retries = retries;
  }

  /**
   * The milliseconds to wait, unless the call must not be repeated. A server that was never reached
   * is taken to be absent, so that a wrong address fails at once. An attempt with no connection
   * costs the server nothing, so it is made again and again through its pause.
   */
  OptionalLong after(Failure failure, boolean serverWasReached) {
    boolean isLost = failure.error().reason() == Reason.UNREACHABLE && serverWasReached;
    if (!isLost && failure.error().reason() != Reason.OVERLOADED) return OptionalLong.empty();
    long now = System.nanoTime();
    if (failure.unsent() && now - pollUntilNanos < 0) return OptionalLong.of(POLL_PERIOD_MILLIS);
    if (done >= retries) return OptionalLong.empty();
    long longest =
        (long)
            Math.min(FIRST_PAUSE_MILLIS * Math.pow(isLost ? 3 : 2, done++), LONGEST_PAUSE_MILLIS);
    long pause = ThreadLocalRandom.current().nextLong(longest / 2, longest);
    if (!failure.unsent()) return OptionalLong.of(failure.retryAfterMillis() + pause);
    pollUntilNanos = now + pause * 1_000_000;
    return OptionalLong.of(Math.min(pause, POLL_PERIOD_MILLIS));
  }
}
