package tensift;

import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientStreamTracer;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusException;
import io.grpc.stub.BlockingClientCall;
import io.grpc.stub.ClientCalls;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import tensift.Backoff.Failure;

/** One gRPC call. It iterates over the reply. */
final class Attempt<M> implements Iterator<M> {
  /** Thrown through whatever is sending or receiving. */
  static final class Ended extends RuntimeException {
    private static final long serialVersionUID = 1;

    Ended(StatusException cause) {
      super(cause);
    }
  }

  /** How far an upload may run ahead of the socket, so that the two work side by side. */
  private static final int AHEAD_BYTES = 2 * Program.CHUNK_BYTES;

  private static final Metadata.Key<String> REASON = key("tensift-reason");
  private static final Metadata.Key<String> PUSHBACK = key("grpc-retry-pushback-ms");

  private final BlockingClientCall<Request, M> call;
  private final List<Request> upload;
  private volatile boolean wasSent;
  private boolean isOver;
  private M next;

  Attempt(Channel channel, Method<M> method, CallOptions given, List<Request> requests) {
    var tracer =
        new ClientStreamTracer() {
          @Override
          public void outboundHeaders() {
            wasSent = true;
          }
        };
    var tracers =
        new ClientStreamTracer.Factory() {
          @Override
          public ClientStreamTracer newClientStreamTracer(
              ClientStreamTracer.StreamInfo info, Metadata headers) {
            return tracer;
          }
        };
    CallOptions options = given.withStreamTracerFactory(tracers).withOnReadyThreshold(AHEAD_BYTES);
    // A lone request leaves in one write with the end of its stream, so that nothing is left to
    // send on a connection that the server closes after its reply.
    upload = method.isUpload() ? requests : List.of();
    call =
        method.isUpload()
            ? ClientCalls.blockingBidiStreamingCall(channel, method.describe(), options)
            : ClientCalls.blockingV2ServerStreamingCall(
                channel, method.describe(), options, requests.get(0));
  }

  static Metadata.Key<String> key(String name) {
    return Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER);
  }

  boolean wasSent() {
    return wasSent;
  }

  /** It stops if the server has ended the call. Reading then finds out why. */
  void upload() {
    try {
      for (Request request : upload) {
        if (!call.write(request)) return;
      }
      if (!upload.isEmpty()) call.halfClose();
    } catch (StatusException ended) {
      throw new Ended(ended);
    } catch (InterruptedException interrupted) {
      throw interrupted();
    }
  }

  @Override
  public boolean hasNext() {
    try {
      if (next == null) next = call.read();
      isOver = next == null;
      return !isOver;
    } catch (StatusException ended) {
      isOver = true;
      throw new Ended(ended);
    } catch (InterruptedException interrupted) {
      throw interrupted();
    }
  }

  @Override
  public M next() {
    hasNext();
    M message = Objects.requireNonNull(next);
    next = null;
    return message;
  }

  /**
   * Cancels the call unless it is over, when gRPC would still write a reset. It frees what has
   * arrived only as that is read.
   */
  void end() {
    if (isOver) return;
    call.cancel("the call was cancelled", null);
    boolean wasInterrupted = Thread.interrupted();
    while (!isOver) {
      try {
        isOver = call.read() == null;
      } catch (StatusException ended) {
        isOver = true;
      } catch (InterruptedException again) {
        wasInterrupted = true;
      }
    }
    if (wasInterrupted) Thread.currentThread().interrupt();
  }

  Failure explain(Ended ended, String address, boolean writes, boolean isCancelled) {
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

  private static Ended interrupted() {
    Thread.currentThread().interrupt();
    return new Ended(Status.CANCELLED.asException());
  }
}
