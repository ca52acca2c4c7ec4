package tensift;

import io.grpc.ConnectivityState;
import io.grpc.Context;
import io.grpc.Deadline;
import io.grpc.ManagedChannel;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.OptionalLong;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.function.Supplier;
import tensift.Call.Kind;

/** Makes gRPC calls, and repeats those that it may. */
final class Connection {
  /** A server takes only so many calls on one channel, and the next would wait for a watch. */
  private static final int WATCHES_ON_ONE_CHANNEL = 64;

  private static final int CONNECT_SECONDS = 5;

  private final String address;
  private final int retries;
  private final Supplier<ManagedChannel> dial;
  private final ManagedChannel channel;
  private final Upload.Pace pace;

  /** The other channels, and the calls on each. Guarded by this. */
  private final Map<ManagedChannel, Integer> watches = new HashMap<>();

  private volatile boolean wasReached;
  private volatile boolean isClosed;

  Connection(String address, int retries, Supplier<ManagedChannel> dial) {
    this.address = address;
    this.retries = retries;
    this.dial = dial;
    this.channel = dial.get();
    this.pace = new Upload.Pace(/* isNear= */ address.startsWith("unix:"));
  }

  synchronized void close() {
    isClosed = true;
    channel.shutdownNow();
    watches.keySet().forEach(ManagedChannel::shutdownNow);
    notifyAll();
  }

  /**
   * Repeats a call while that is safe and there is time.
   *
   * @param take reads an attempt's reply to the end
   */
  <M, R> R call(Call<M> call, Function<Iterator<M>, R> take) {
    Kind kind = call.kind();
    Deadline deadline = call.deadline();
    var backoff = new Backoff(kind == Kind.WAIT && retries > 0 ? Integer.MAX_VALUE : retries);
    ManagedChannel own = acquire(kind);
    try {
      while (true) {
        if (!settle(own, deadline)) {
          Failure silence = Failure.absent(address, "the connection was not answered");
          pause(backoff.after(silence, wasReached), deadline, silence);
          continue;
        }
        var attempt = new Attempt<>(own, pace, call);
        Failure failure;
        try {
          attempt.upload();
          return take.apply(attempt);
        } catch (Attempt.Ended ended) {
          failure =
              Failure.explain(ended, address, attempt.wasSent(), kind == Kind.WRITE, isCancelled());
        } catch (TensiftException untakeable) {
          failure =
              Failure.inDoubt(kind == Kind.WRITE, untakeable.reason(), untakeable.getMessage());
        } finally {
          if (attempt.wasSent()) wasReached = true;
          attempt.end();
        }
        // gRPC's own pause between attempts to connect would grow to two minutes.
        if (own.getState(false) == ConnectivityState.TRANSIENT_FAILURE) own.enterIdle();
        pause(backoff.after(failure, wasReached), deadline, failure);
      }
    } finally {
      release(own);
    }
  }

  /**
   * Waits for an attempt to connect to end, either way, and is false if none does in time. gRPC
   * itself would wait for a silent peer for ever.
   */
  private boolean settle(ManagedChannel own, Deadline deadline) {
    Deadline limit = Deadline.after(CONNECT_SECONDS, TimeUnit.SECONDS);
    while (true) {
      checkWanted(deadline);
      ConnectivityState state = own.getState(/* requestConnection= */ true);
      if (state != ConnectivityState.CONNECTING && state != ConnectivityState.IDLE) return true;
      if (limit.isExpired()) {
        own.enterIdle(); // Which drops the connection.
        return false;
      }
      var change = new CountDownLatch(1);
      own.notifyWhenStateChanged(state, change::countDown);
      try {
        change.await(50, TimeUnit.MILLISECONDS);
      } catch (InterruptedException interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  /** A gRPC handler's own context is cancelled when its caller has left. */
  private boolean isCancelled() {
    return isClosed || Thread.currentThread().isInterrupted() || Context.current().isCancelled();
  }

  private void checkWanted(Deadline deadline) {
    if (isCancelled()) throw new TensiftException(Reason.CANCELLED, "the call was cancelled");
    if (deadline != null && deadline.isExpired()) {
      throw new TensiftException(Reason.DEADLINE_EXCEEDED, "the call timed out");
    }
  }

  /** Throws the failure if there is to be no other attempt. */
  private synchronized void pause(OptionalLong millis, Deadline deadline, Failure failure) {
    // An attempt with next to no time left would report a timeout in place of the cause.
    if (millis.isEmpty()
        || (deadline != null
            && deadline.timeRemaining(TimeUnit.MILLISECONDS) < millis.getAsLong() + 50)) {
      throw failure.error();
    }
    try {
      if (!isClosed) wait(millis.getAsLong());
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private synchronized ManagedChannel acquire(Kind kind) {
    if (isClosed) throw new TensiftException(Reason.INVALID_VALUE, "the client is closed");
    if (kind == Kind.READ || kind == Kind.WRITE) return channel;
    ManagedChannel free =
        watches.keySet().stream()
            .filter(other -> watches.get(other) < WATCHES_ON_ONE_CHANNEL)
            .findAny()
            .orElseGet(dial);
    watches.merge(free, 1, Integer::sum);
    return free;
  }

  private synchronized void release(ManagedChannel used) {
    watches.computeIfPresent(used, (same, calls) -> calls - 1);
  }
}
