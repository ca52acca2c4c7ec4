import java.math.BigInteger;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import tensift.*;

/**
 * What only the Java client has: its arrays, its boxed numbers and its threads. Run it with -ea.
 */
public final class ArraysTest {
  private static final Client CLIENT = Client.connect(System.getenv("SERVER"));

  private static Tensor echo(Object x) {
    return CLIENT.eval("x", Map.of("x", x));
  }

  private static Reason reasonOf(Runnable call) {
    try {
      call.run();
      return null;
    } catch (TensiftException failure) {
      return failure.reason();
    }
  }

  private static void arraysAndNumbers() {
    assert Arrays.equals(echo(new short[] {1, -2}).shorts(), new short[] {1, -2});
    assert echo(new byte[] {-1}).dtype() == DType.INT8;
    assert Arrays.equals(echo(Tensor.of(new int[6], 2, 3)).shape(), new long[] {2, 3});
    assert echo(Tensor.of(new int[1]).reshape()).shape().length == 0;
    assert echo(7).longs()[0] == 7 && echo(0.5f).doubles()[0] == 0.5 && echo(true).booleans()[0];
    assert Arrays.equals(echo(new int[][] {{1, 2}, {3, 4}}).ints(), new int[] {1, 2, 3, 4});
    assert Arrays.equals(echo(new float[2][1][3]).shape(), new long[] {2, 1, 3});
    assert echo(Tensor.of(DType.UINT64, new long[] {1, 2})).longs()[1] == 2;
    assert echo(BigInteger.ONE.shiftLeft(63)).dtype() == DType.UINT64;
    assert echo(BigInteger.valueOf(Long.MIN_VALUE)).longs()[0] == Long.MIN_VALUE;
  }

  private static void refusals() {
    for (Object odd : List.of("@other", new AtomicLong(), new char[1], List.of(1))) {
      assert reasonOf(() -> echo(odd)) == Reason.WRONG_DTYPE : odd;
    }
    assert reasonOf(() -> echo(BigInteger.ONE.shiftLeft(64))) == Reason.SCALAR_OVERFLOW;
    assert reasonOf(() -> echo(1).floats()) == Reason.WRONG_DTYPE;
    assert reasonOf(() -> Tensor.of(new int[1], -1, -1)) == Reason.INVALID_TENSOR;
    assert reasonOf(() -> Tensor.of(DType.COMPLEX64, new float[3])) == Reason.INVALID_TENSOR;
    assert reasonOf(() -> CLIENT.eval("1, 2")) == Reason.INVALID_PROGRAM;
    assert reasonOf(() -> Client.connect("http://localhost")) == Reason.INVALID_VALUE;
    assert reasonOf(() -> Client.connect("localhost:99999")) == Reason.INVALID_VALUE;
    assert reasonOf(() -> Client.connect("[::1]:1").close()) == null;
    assert reasonOf(() -> echo(new int[][] {{1}, {}})) == Reason.INVALID_TENSOR;
    assert reasonOf(() -> CLIENT.put("a\ud800", new int[1])) == Reason.INVALID_VALUE;
    Thread.currentThread().interrupt();
    assert reasonOf(() -> CLIENT.put("t", new int[1])) == Reason.CANCELLED && Thread.interrupted();
  }

  /** It runs with too little direct memory for the buffers of all these calls. */
  private static void interruptedDownloadsLeaveNothingBehind() throws InterruptedException {
    CLIENT.put("large", new float[4 << 20], PutOption.inMemoryOnly());
    for (int i = 0; i < 100; i++) {
      var reader = new Thread(() -> reasonOf(() -> CLIENT.get("large")));
      reader.start();
      Thread.sleep(2 + i % 8);
      reader.interrupt();
      reader.join();
    }
    assert CLIENT.get("large").result().floats().length == 4 << 20;
  }

  private static void moreWatchesThanAConnectionTakes() throws InterruptedException {
    CLIENT.put("n", new int[1]);
    var waiting = new CountDownLatch(300);
    Runnable watcher =
        () -> {
          for (Reply reply : CLIENT.watch(Text.of("@n"))) {
            if (reply.result().ints()[0] == 1) return;
            waiting.countDown();
          }
        };
    List<Thread> threads = Stream.generate(() -> new Thread(watcher)).limit(300).toList();
    threads.forEach(Thread::start);
    waiting.await();
    CLIENT.run(Text.of("@n += 1").writes());
    for (Thread thread : threads) thread.join();
  }

  public static void main(String[] words) throws InterruptedException {
    arraysAndNumbers();
    refusals();
    interruptedDownloadsLeaveNothingBehind();
    moreWatchesThanAConnectionTakes();
    System.out.println("ok");
  }
}
