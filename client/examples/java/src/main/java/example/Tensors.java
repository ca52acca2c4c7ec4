package example;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.grpc.StatusException;
import io.grpc.stub.BlockingClientCall;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import tensift.v1.Chunk;
import tensift.v1.Dtype;
import tensift.v1.ExecuteBidiRequest;
import tensift.v1.ExecuteRequest;
import tensift.v1.ExecuteResponse;
import tensift.v1.ExecuteStreamResponse;
import tensift.v1.Tensor;
import tensift.v1.TensorServiceGrpc.TensorServiceBlockingV2Stub;

/**
 * Turns arrays into tensift's tensors and back, and carries them in chunks.
 *
 * <p>Elements are in row-major order, and no shape means a 0-d tensor. A tensor's bytes must stay
 * under 2 GiB, as a ByteString's do. For a dtype that Java lacks, such as uint8, use the type of
 * the same size and relabel the tensor: {@code tensor.toBuilder().setDtype(dtype).build()}.
 */
public final class Tensors {
  // A multiple of every element's size, since a chunk holds whole elements.
  private static final int CHUNK_BYTES = 1 << 20;

  private Tensors() {}

  public static Tensor of(boolean[] values, long... shape) {
    return encode(
        Dtype.DTYPE_BOOL,
        shape,
        values.length,
        bytes -> {
          for (boolean value : values) {
            bytes.put((byte) (value ? 1 : 0));
          }
        });
  }

  public static Tensor of(byte[] values, long... shape) {
    return encode(Dtype.DTYPE_INT8, shape, values.length, b -> b.put(values));
  }

  public static Tensor of(short[] values, long... shape) {
    return encode(Dtype.DTYPE_INT16, shape, 2L * values.length, b -> b.asShortBuffer().put(values));
  }

  public static Tensor of(char[] values, long... shape) {
    return encode(Dtype.DTYPE_UINT16, shape, 2L * values.length, b -> b.asCharBuffer().put(values));
  }

  public static Tensor of(int[] values, long... shape) {
    return encode(Dtype.DTYPE_INT32, shape, 4L * values.length, b -> b.asIntBuffer().put(values));
  }

  public static Tensor of(long[] values, long... shape) {
    return encode(Dtype.DTYPE_INT64, shape, 8L * values.length, b -> b.asLongBuffer().put(values));
  }

  public static Tensor of(float[] values, long... shape) {
    return encode(
        Dtype.DTYPE_FLOAT32, shape, 4L * values.length, b -> b.asFloatBuffer().put(values));
  }

  public static Tensor of(double[] values, long... shape) {
    return encode(
        Dtype.DTYPE_FLOAT64, shape, 8L * values.length, b -> b.asDoubleBuffer().put(values));
  }

  public static boolean[] toBooleans(Tensor tensor) {
    ByteBuffer bytes = decode(tensor, Dtype.DTYPE_BOOL, 1);
    var values = new boolean[bytes.remaining()];
    for (int i = 0; i < values.length; i++) {
      values[i] = bytes.get() != 0;
    }
    return values;
  }

  public static byte[] toBytes(Tensor tensor) {
    ByteBuffer bytes = decode(tensor, Dtype.DTYPE_INT8, 1);
    var values = new byte[bytes.remaining()];
    bytes.get(values);
    return values;
  }

  public static short[] toShorts(Tensor tensor) {
    var elements = decode(tensor, Dtype.DTYPE_INT16, 2).asShortBuffer();
    var values = new short[elements.remaining()];
    elements.get(values);
    return values;
  }

  public static char[] toChars(Tensor tensor) {
    var elements = decode(tensor, Dtype.DTYPE_UINT16, 2).asCharBuffer();
    var values = new char[elements.remaining()];
    elements.get(values);
    return values;
  }

  public static int[] toInts(Tensor tensor) {
    var elements = decode(tensor, Dtype.DTYPE_INT32, 4).asIntBuffer();
    var values = new int[elements.remaining()];
    elements.get(values);
    return values;
  }

  public static long[] toLongs(Tensor tensor) {
    var elements = decode(tensor, Dtype.DTYPE_INT64, 8).asLongBuffer();
    var values = new long[elements.remaining()];
    elements.get(values);
    return values;
  }

  public static float[] toFloats(Tensor tensor) {
    var elements = decode(tensor, Dtype.DTYPE_FLOAT32, 4).asFloatBuffer();
    var values = new float[elements.remaining()];
    elements.get(values);
    return values;
  }

  public static double[] toDoubles(Tensor tensor) {
    var elements = decode(tensor, Dtype.DTYPE_FLOAT64, 8).asDoubleBuffer();
    var values = new double[elements.remaining()];
    elements.get(values);
    return values;
  }

  /** {@code stub.execute} for inputs and outputs past one message's 4 MiB. */
  public static ExecuteResponse stream(TensorServiceBlockingV2Stub stub, ExecuteRequest request)
      throws InterruptedException, StatusException {
    var call = stub.executeBidi();
    try {
      upload(call, request);
      return download(call);
    } catch (InterruptedException | RuntimeException e) {
      call.cancel("the caller gave up", e);
      throw e;
    }
  }

  // A write waits while the server is behind, and throws its status if it has refused the call.
  private static void upload(BlockingClientCall<ExecuteBidiRequest, ?> call, ExecuteRequest request)
      throws InterruptedException, StatusException {
    var program = request.toBuilder();
    request
        .getInputsMap()
        .forEach((name, input) -> program.putInputs(name, input.toBuilder().clearData().build()));
    call.write(ExecuteBidiRequest.newBuilder().setProgram(program).build());
    for (var input : request.getInputsMap().entrySet()) {
      ByteString rest = input.getValue().getData();
      while (!rest.isEmpty()) {
        int size = Math.min(CHUNK_BYTES, rest.size());
        var chunk = Chunk.newBuilder().setName(input.getKey()).setData(rest.substring(0, size));
        call.write(ExecuteBidiRequest.newBuilder().setChunk(chunk).build());
        rest = rest.substring(size);
      }
    }
    call.halfClose();
  }

  private static ExecuteResponse download(BlockingClientCall<?, ExecuteStreamResponse> call)
      throws InterruptedException, StatusException {
    var reply = call.read().getHeader().toBuilder();
    Map<String, ByteString> received = new HashMap<>();
    while (call.hasNext()) {
      Chunk chunk = call.read().getChunk();
      received.merge(chunk.getName(), chunk.getData(), ByteString::concat); // Copies nothing.
    }
    received.forEach(
        (name, data) ->
            reply.putOutputs(
                name, reply.getOutputsOrThrow(name).toBuilder().setData(data).build()));
    return reply.build();
  }

  private static Tensor encode(Dtype dtype, long[] shape, long size, Consumer<ByteBuffer> fill) {
    if (size > Integer.MAX_VALUE) {
      throw new IllegalArgumentException(
          "the tensor takes " + size + " bytes, which is 2 GiB or more");
    }
    var bytes = new byte[(int) size];
    fill.accept(ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN));
    return Tensor.newBuilder()
        .setDtype(dtype)
        .addAllShape(Arrays.stream(shape).boxed().toList())
        .setData(UnsafeByteOperations.unsafeWrap(bytes)) // Nothing else holds the array.
        .build();
  }

  private static ByteBuffer decode(Tensor tensor, Dtype dtype, long width) {
    if (tensor.getDtype() != dtype) {
      throw new IllegalArgumentException("the tensor is " + tensor.getDtype() + ", not " + dtype);
    }
    ByteString data = tensor.getData();
    long size = tensor.getShapeList().stream().reduce(width, (a, b) -> a * b);
    if (data.size() != size) {
      throw new IllegalArgumentException(
          "the tensor takes " + size + " bytes, but has " + data.size());
    }
    return data.asReadOnlyByteBuffer().order(ByteOrder.LITTLE_ENDIAN);
  }
}
