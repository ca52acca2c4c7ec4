package tensift;

import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.protobuf.Empty;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.Context;
import io.grpc.Deadline;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusException;
import io.grpc.stub.BlockingClientCall;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;

/**
 * Sends the pieces of one ExecuteBidi call. On a long link its stream moves about 1 MiB in a round
 * trip. So other pieces travel meanwhile as <em>parts</em>, each in an UploadPart call, starting
 * from the far end.
 */
final class Upload {
  /** What a client's uploads know of the link. */
  static final class Pace {
    /** An answer has come so soon that one stream fills the link. */
    private volatile boolean isNear;

    /** The pieces that it moves in MOST_QUEUED_NANOS, once an upload has been slow. */
    private volatile long room;

    private final AtomicInteger uploads = new AtomicInteger();

    private volatile Deadline noPartsUntil = Deadline.after(0, SECONDS);

    Pace(boolean isNear) {
      this.isNear = isNear;
    }

    private boolean wantsParts() {
      return !isNear && noPartsUntil.isExpired();
    }
  }

  private record Outcome(int piece, Status status) {}

  /** How far the stream may run ahead of the socket, so that the two work side by side. */
  static final int AHEAD_CHUNKS = 2;

  private static final int FEWEST_PIECES = 4;
  private static final int MOST_PARTS = DirectMemory.roomFor(64);
  private static final long SHORT_TRIP_NANOS = 4_000_000;

  // Parts begin once a stream has fallen behind this pace.
  private static final long HEAD_START_NANOS = 10_000_000;
  private static final long BRISK_CHUNK_NANOS = 3_000_000;

  /** What is on its way may take this long at the last rate, so a slow link gets few parts. */
  private static final long MOST_QUEUED_NANOS = 1_500_000_000;

  private static final int PART_TIMEOUT_SECONDS = 10;
  private static final int STREAM_PAUSE_SECONDS = 1;

  /** No parts go for this long once one has missed a live upload, as most do behind a balancer. */
  private static final int REST_SECONDS = 60;

  private final Channel channel;
  private final Pace pace;
  private final List<Piece> pieces;
  private final Deadline deadline;
  private final Context.CancellableContext context = Context.current().withCancellation();
  private final BlockingQueue<Outcome> outcomes = new LinkedBlockingQueue<>();
  private final long began = System.nanoTime();

  private final BitSet unsent = new BitSet(); // Neither delivered nor on their way.
  private int front; // The stream has had all before this one.
  private int places = MOST_PARTS;
  private int travelling; // The parts that have yet to be taken from outcomes.
  private boolean hasStrays;
  private int delivered;

  /**
   * Call {@link #stop} once the call is over.
   *
   * @param channel adds the headers of the upload's own call
   * @param deadline that call's, or null
   */
  Upload(Channel channel, Pace pace, List<Piece> pieces, Deadline deadline) {
    this.channel = channel;
    this.pace = pace;
    this.pieces = pieces;
    this.deadline = deadline;
    unsent.set(0, pieces.size());
    pace.uploads.incrementAndGet();
  }

  /** Returns false if the server has ended the call. */
  boolean send(BlockingClientCall<Request, ?> stream) throws InterruptedException, StatusException {
    if (takesParts()) probe();
    for (int wholeChunks = 0; runParts(); unsent.clear(front++)) {
      Piece piece = pieces.get(front);
      if (!stream.write(Request.chunk(piece))) return false;
      if (piece.length() == Piece.MOST_BYTES && ++wholeChunks > AHEAD_CHUNKS) noteDelivery();
    }
    if (hasStrays) pace.noPartsUntil = Deadline.after(REST_SECONDS, SECONDS);
    return true;
  }

  void stop() {
    pace.uploads.decrementAndGet();
    context.cancel(null);
  }

  private boolean takesParts() {
    return pieces.size() >= FEWEST_PIECES && !hasStrays && pace.wantsParts();
  }

  /** Times a health check, to tell a long link from a busy server, where parts only add work. */
  private void probe() {
    long start = System.nanoTime();
    begin(
        Method.HEALTH,
        Request.of(Empty.getDefaultInstance()),
        status -> {
          if (status.isOk() && System.nanoTime() - start < SHORT_TRIP_NANOS) pace.isNear = true;
        });
  }

  /**
   * Returns whether the stream has more to send. While parts are on their way it sends a chunk a
   * second: enough not to be taken for stalled, and too little to take the connection's window from
   * them. Its chunks come in order, so it may repeat some.
   */
  private boolean runParts() throws InterruptedException {
    Deadline due = Deadline.after(STREAM_PAUSE_SECONDS, SECONDS);
    while ((!due.isExpired() || unsent.isEmpty()) && sendParts()) {
      long patience = unsent.isEmpty() ? Long.MAX_VALUE : due.timeRemaining(NANOSECONDS);
      Outcome part = outcomes.poll(patience, NANOSECONDS);
      if (part != null) settle(part);
    }
    return !unsent.isEmpty();
  }

  /** Returns whether any are on their way. */
  private boolean sendParts() {
    long allowed = Math.min(pace.room, places / pace.uploads.get());
    for (; !unsent.isEmpty() && travelling < allowed && takesParts(); travelling++) {
      int last = unsent.length() - 1;
      unsent.clear(last);
      Request part = Request.part(pieces.get(last));
      begin(Method.UPLOAD_PART, part, status -> outcomes.add(new Outcome(last, status)));
    }
    return travelling > 0;
  }

  /** Makes a call beside the stream. One of gRPC's threads tells how it ended. */
  private void begin(Method<Empty> method, Request request, Consumer<Status> then) {
    Deadline limit = Deadline.after(PART_TIMEOUT_SECONDS, SECONDS);
    CallOptions options =
        CallOptions.DEFAULT
            .withDeadline(deadline == null ? limit : limit.minimum(deadline))
            .withExecutor(Runnable::run);
    var listener =
        new ClientCall.Listener<Empty>() {
          @Override
          public void onClose(Status status, Metadata trailers) {
            then.accept(status);
          }
        };
    context.run(
        () -> {
          ClientCall<Request, Empty> call = channel.newCall(method.describe(), options);
          call.start(listener, new Metadata());
          call.request(1);
          call.sendMessage(request);
          call.halfClose();
        });
  }

  private void settle(Outcome part) {
    travelling--;
    if (part.status.isOk()) {
      noteDelivery();
      return;
    }
    hasStrays |= part.status.getCode() == Status.Code.NOT_FOUND;
    places--; // So a server that takes no parts soon gets none.
    if (part.piece >= front) unsent.set(part.piece);
  }

  private void noteDelivery() {
    // Until the upload had been admitted, which this shows, parts failed for nothing.
    if (delivered++ == 0) places = MOST_PARTS;
    long elapsed = Math.max(System.nanoTime() - began, 1);
    if (pace.room > 0 || elapsed > HEAD_START_NANOS + BRISK_CHUNK_NANOS * delivered) {
      pace.room = delivered * MOST_QUEUED_NANOS / elapsed;
    }
  }
}
