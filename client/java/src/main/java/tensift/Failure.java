package tensift;

import io.grpc.Metadata;
import io.grpc.Status;
import java.util.Objects;

/**
 * How one attempt went wrong.
 *
 * @param retryAfterMillis what an overloaded server asked for
 * @param unsent there was no connection to send it on
 */
record Failure(TensiftException error, long retryAfterMillis, boolean unsent) {
  private static final Metadata.Key<String> REASON = Headers.key("tensift-reason");
  private static final Metadata.Key<String> PUSHBACK = Headers.key("grpc-retry-pushback-ms");

  /** What a failed gRPC call means. */
  static Failure explain(
      Throwable ended, String address, boolean wasSent, boolean writes, boolean isCancelled) {
    Status status = Status.fromThrowable(ended);
    Metadata trailers =
        Objects.requireNonNullElse(Status.trailersFromThrowable(ended), new Metadata());
    String details =
        status.getDescription() + (status.getCause() == null ? "" : ": " + status.getCause());
    if (trailers.containsKey(REASON)) {
      String pushback = Objects.requireNonNullElse(trailers.get(PUSHBACK), "");
      long millis = pushback.matches("\\d{1,9}") ? Long.parseLong(pushback) : 0;
      return new Failure(
          new TensiftException(Reason.named(trailers.get(REASON)), "%s", details), millis, false);
    }
    if (isCancelled) return inDoubt(writes, Reason.CANCELLED, "the call was cancelled");
    return switch (status.getCode()) {
      case DEADLINE_EXCEEDED -> inDoubt(writes, Reason.DEADLINE_EXCEEDED, "the call timed out");
      // gRPC has the same code for one kind of reset, after which a write may have landed.
      case RESOURCE_EXHAUSTED ->
          inDoubt(writes && !details.contains("larger than max"), Reason.LIMIT_EXCEEDED, details);
      case UNIMPLEMENTED -> inDoubt(false, Reason.INTERNAL, address + ": " + details);
      case UNAUTHENTICATED, PERMISSION_DENIED -> // From a proxy.
          inDoubt(writes, Reason.named(status.getCode().name()), address + ": " + details);
      // gRPC has all these for a stream that is cut off.
      case UNAVAILABLE, CANCELLED, INTERNAL, UNKNOWN -> {
        String format = "the connection to %s broke, or the server dropped the call (%s)";
        yield wasSent
            ? inDoubt(writes, Reason.UNREACHABLE, format.formatted(address, details))
            : absent(address, details);
      }
      default -> inDoubt(writes, Reason.INTERNAL, address + ": " + details);
    };
  }

  static Failure absent(String address, String details) {
    String advice = "check the address, and that both ends agree about TLS";
    String format = "no tensift server answers at %s; %s (%s)";
    return new Failure(
        new TensiftException(Reason.UNREACHABLE, format, address, advice, details), 0, true);
  }

  /** A failure that is not the server's refusal. */
  static Failure inDoubt(boolean mayHaveLanded, Reason reason, String message) {
    String format = mayHaveLanded ? "%s; the write may or may not have landed" : "%s";
    return new Failure(
        new TensiftException(mayHaveLanded ? Reason.OUTCOME_UNKNOWN : reason, format, message),
        0,
        false);
  }
}
