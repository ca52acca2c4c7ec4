package tensift;

import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientInterceptors;
import io.grpc.ClientStreamTracer;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusException;
import io.grpc.stub.BlockingClientCall;
import io.grpc.stub.ClientCalls;
import java.util.Iterator;
import java.util.Objects;
import java.util.UUID;

/** One gRPC call. It iterates over the reply. */
final class Attempt<M> implements Iterator<M> {
  /** Thrown through whatever is sending or receiving. */
  static final class Ended extends RuntimeException {
    private static final long serialVersionUID = 1;

    Ended(StatusException cause) {
      super(cause);
    }
  }

  private final BlockingClientCall<Request, M> call;
  private final Request request;
  private final Upload upload; // Null for any other call.
  private volatile boolean wasSent;
  private boolean isOver;
  private M next;

  Attempt(Channel channel, Upload.Pace pace, Call<M> what) {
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
    var options =
        CallOptions.DEFAULT.withDeadline(what.deadline()).withStreamTracerFactory(tracers);
    var method = what.method().describe();
    request = what.request();
    if (what.method().isUpload()) {
      var id = Headers.adding("tensift-upload", UUID.randomUUID().toString());
      Channel marked = ClientInterceptors.intercept(channel, id);
      options = options.withOnReadyThreshold(Upload.AHEAD_CHUNKS * Piece.MOST_BYTES);
      call = ClientCalls.blockingBidiStreamingCall(marked, method, options);
      upload = new Upload(marked, pace, what.pieces(), what.deadline());
    } else {
      // A lone request leaves in one write with the end of its stream, so that nothing is left to
      // send on a connection that the server closes after its reply.
      call = ClientCalls.blockingV2ServerStreamingCall(channel, method, options, request);
      upload = null;
    }
  }

  boolean wasSent() {
    return wasSent;
  }

  /** It stops if the server has ended the call. Reading then finds out why. */
  void upload() {
    try {
      if (upload != null && call.write(request) && upload.send(call)) call.halfClose();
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
    if (upload != null) upload.stop();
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

  private static Ended interrupted() {
    Thread.currentThread().interrupt();
    return new Ended(Status.CANCELLED.asException());
  }
}
