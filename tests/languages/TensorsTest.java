package example;

import com.google.protobuf.ByteString;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.StatusException;
import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.stream.Stream;
import tensift.v1.Dtype;
import tensift.v1.Encoding;
import tensift.v1.ExecuteRequest;
import tensift.v1.Output;
import tensift.v1.Tensor;
import tensift.v1.TensorServiceGrpc;
import tensift.v1.TensorServiceGrpc.TensorServiceBlockingV2Stub;

/** A plain program, since a test framework would take longer to fetch than these take to run. */
public final class TensorsTest {
  private static TensorServiceBlockingV2Stub stub;

  private TensorsTest() {}

  public static void main(String[] args) throws Exception {
    ManagedChannel channel = Main.connect();
    stub = TensorServiceGrpc.newBlockingV2Stub(channel);
    try {
      everyElementType();
      aNanKeepsItsBits();
      anyByteButZeroIsTrue();
      streamKeepsTensorsApart();
      anotherDtypeNeedsRelabelling();
      expectReason(
          "MEMORY_LIMIT", Tensors.of(new byte[1 << 27], 1 << 27)); // Before the first chunk.
      expectReason("INVALID_TENSOR", Tensors.of(new byte[2], 3)); // After the last.
    } finally {
      channel.shutdownNow().awaitTermination(5, TimeUnit.SECONDS);
    }
  }

  private static void everyElementType() throws Exception {
    check(
        "DTYPE_BOOL [false, true, true]",
        new boolean[] {false, true, true},
        Tensors::of,
        Tensors::toBooleans);
    check("DTYPE_INT8 [-128, 1, 127]", new byte[] {-128, 1, 127}, Tensors::of, Tensors::toBytes);
    check(
        "DTYPE_INT16 [-32768, 1, 32767]",
        new short[] {-32768, 1, 32767},
        Tensors::of,
        Tensors::toShorts);
    check("DTYPE_UINT16 [0, 1, 65535]", new char[] {0, 1, 65535}, Tensors::of, Tensors::toChars);
    check(
        "DTYPE_INT32 [-2147483648, 1, 2147483647]",
        new int[] {Integer.MIN_VALUE, 1, Integer.MAX_VALUE},
        Tensors::of,
        Tensors::toInts);
    check(
        "DTYPE_INT64 [-9223372036854775808, 9223372036854775807]",
        new long[] {Long.MIN_VALUE, Long.MAX_VALUE},
        Tensors::of,
        Tensors::toLongs);
    check(
        "DTYPE_FLOAT32 [-1.5, Infinity]",
        new float[] {-1.5f, Float.POSITIVE_INFINITY},
        Tensors::of,
        Tensors::toFloats);
    check(
        "DTYPE_FLOAT64 [0.1, 4.9E-324]",
        new double[] {0.1, Double.MIN_VALUE},
        Tensors::of,
        Tensors::toDoubles);
  }

  // The server's own reading of the bytes, as `listed`, shows that encoding is right. A round trip
  // then shows that decoding is.
  private static <A> void check(
      String listed, A values, BiFunction<A, long[], Tensor> encode, Function<Tensor, A> decode)
      throws Exception {
    int count = Array.getLength(values);
    var request =
        echo(encode.apply(values, new long[] {count})).setEncoding(Encoding.ENCODING_LISTS);
    Tensor x = stub.execute(request.build()).getOutputsOrThrow("x");
    var entries =
        Stream.of(x.getBoolsList(), x.getIntsList(), x.getFloatsList()).flatMap(List::stream);
    expect(listed, x.getDtype() + " " + entries.toList());

    // The last is past one chunk in every dtype, and past one message in some.
    for (long[] shape : new long[][] {{}, {2, 0}, {400_001, count}}) {
      A sent = repeat(values, (int) Arrays.stream(shape).reduce(1, (a, b) -> a * b));
      x = streamed(encode.apply(sent, shape));
      expect(Arrays.toString(shape), x.getShapeList().toString());
      expect(sent, decode.apply(x));
    }
  }

  @SuppressWarnings("unchecked")
  private static <A> A repeat(A values, int length) {
    A repeated = (A) Array.newInstance(values.getClass().componentType(), length);
    int count = Array.getLength(values);
    for (int i = 0; i < length; i += count) {
      System.arraycopy(values, 0, repeated, i, Math.min(count, length - i));
    }
    return repeated;
  }

  private static void aNanKeepsItsBits() throws Exception {
    Tensor x = streamed(Tensors.of(new float[] {Float.intBitsToFloat(0x7f800123)}));
    expect(0x7f800123, Float.floatToRawIntBits(Tensors.toFloats(x)[0]));
  }

  private static void anyByteButZeroIsTrue() {
    var x =
        Tensor.newBuilder()
            .setDtype(Dtype.DTYPE_BOOL)
            .addShape(3)
            .setData(ByteString.fromHex("0002ff"));
    expect(new boolean[] {false, true, true}, Tensors.toBooleans(x.build()));
  }

  private static void streamKeepsTensorsApart() throws Exception {
    int[] a = repeat(new int[] {1}, 1 << 18);
    int[] b = repeat(new int[] {2}, 1 << 19);
    var request =
        ExecuteRequest.newBuilder()
            .putInputs("a", Tensors.of(a, a.length))
            .putInputs("b", Tensors.of(b, b.length))
            .putInputs("list", Tensor.newBuilder().setDtype(Dtype.DTYPE_INT32).addInts(7).build())
            .putInputs("c", Tensors.of(new int[] {1, 2}, 2))
            .addOutputs(Output.newBuilder().setName("c").setShapeOnly(true));
    var expected = Map.of("a", a, "b", b, "list", new int[] {7});
    expected.keySet().forEach(name -> request.addOutputs(Output.newBuilder().setName(name)));
    var outputs = Tensors.stream(stub, request.build()).getOutputsMap();
    expected.forEach((name, values) -> expect(values, Tensors.toInts(outputs.get(name))));
    expectComplaint("the tensor takes 8 bytes, but has 0", () -> Tensors.toInts(outputs.get("c")));
  }

  private static void anotherDtypeNeedsRelabelling() throws Exception {
    Tensor x =
        streamed(Tensors.of(new byte[] {-1}).toBuilder().setDtype(Dtype.DTYPE_UINT8).build());
    expectComplaint("the tensor is DTYPE_UINT8, not DTYPE_INT8", () -> Tensors.toBytes(x));
    expect(new byte[] {-1}, Tensors.toBytes(x.toBuilder().setDtype(Dtype.DTYPE_INT8).build()));
  }

  private static ExecuteRequest.Builder echo(Tensor x) {
    return ExecuteRequest.newBuilder()
        .putInputs("x", x)
        .addOutputs(Output.newBuilder().setName("x"));
  }

  private static Tensor streamed(Tensor x) throws InterruptedException, StatusException {
    return Tensors.stream(stub, echo(x).build()).getOutputsOrThrow("x");
  }

  private static void expect(Object expected, Object actual) {
    if (!Objects.deepEquals(expected, actual)) {
      throw new AssertionError("expected " + expected + ", got " + actual);
    }
  }

  private static void expectComplaint(String message, Runnable action) {
    try {
      action.run();
      throw new AssertionError("expected " + message);
    } catch (IllegalArgumentException e) {
      expect(message, e.getMessage());
    }
  }

  private static void expectReason(String reason, Tensor x) throws InterruptedException {
    try {
      streamed(x);
      throw new AssertionError("expected " + reason);
    } catch (StatusException e) {
      expect(
          reason,
          e.getTrailers().get(Metadata.Key.of("tensift-reason", Metadata.ASCII_STRING_MARSHALLER)));
    }
  }
}
