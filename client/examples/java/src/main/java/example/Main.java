package example;

import io.grpc.ChannelCredentials;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.StatusException;
import io.grpc.TlsChannelCredentials;
import io.grpc.stub.MetadataUtils;
import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import tensift.v1.Compare;
import tensift.v1.DeleteTensorRequest;
import tensift.v1.ExecuteRequest;
import tensift.v1.ExecuteResponse;
import tensift.v1.Load;
import tensift.v1.MaskedAssign;
import tensift.v1.MaskedSelect;
import tensift.v1.Operand;
import tensift.v1.ReshapeLike;
import tensift.v1.Scalar;
import tensift.v1.Step;
import tensift.v1.Store;
import tensift.v1.Tensor;
import tensift.v1.TensorServiceGrpc;
import tensift.v1.TensorServiceGrpc.TensorServiceBlockingV2Stub;

/** A tour of tensift from Java. docs/languages.md says how to run it. */
public final class Main {
  private static final Metadata.Key<String> AUTHORIZATION =
      Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER);
  private static final Metadata.Key<String> REASON =
      Metadata.Key.of("tensift-reason", Metadata.ASCII_STRING_MARSHALLER);

  private static final Tensor X = Tensors.of(new float[] {1, 2, 3, 4, 5, 6}, 6);
  private static final Tensor MASK =
      Tensors.of(new boolean[] {true, false, true, false, true, false}, 6);

  /** {@code result = x[mask]} */
  private static final Step SELECT =
      Step.newBuilder()
          .setMaskedSelect(MaskedSelect.newBuilder().setX("x").setMask("mask"))
          .build();

  private Main() {}

  public static void main(String[] args) throws IOException, InterruptedException, StatusException {
    ManagedChannel channel = connect();
    try {
      var headers = new Metadata();
      String token = setting("TENSIFT_TOKEN", "");
      if (!token.isEmpty()) {
        headers.put(AUTHORIZATION, "Bearer " + token);
      }
      var stub =
          TensorServiceGrpc.newBlockingV2Stub(channel)
              .withInterceptors(MetadataUtils.newAttachHeadersInterceptor(headers))
              .withDeadlineAfter(1, TimeUnit.MINUTES);
      select(stub);
      assign(stub);
      reshapeLike(stub);
      stream(stub);
      resident(stub);
      refusal(stub);
    } finally {
      channel.shutdownNow().awaitTermination(5, TimeUnit.SECONDS);
    }
  }

  static ManagedChannel connect() throws IOException {
    String ca = setting("TENSIFT_TLS_CA", "");
    ChannelCredentials security =
        ca.isEmpty()
            ? InsecureChannelCredentials.create()
            : TlsChannelCredentials.newBuilder().trustManager(new File(ca)).build();
    return Grpc.newChannelBuilder(setting("TENSIFT_SERVER", "127.0.0.1:50051"), security).build();
  }

  private static void select(TensorServiceBlockingV2Stub stub) throws StatusException {
    var request =
        ExecuteRequest.newBuilder().putInputs("x", X).putInputs("mask", MASK).addSteps(SELECT);
    show("select", stub.execute(request.build()));
  }

  private static void assign(TensorServiceBlockingV2Stub stub) throws StatusException {
    var assign = MaskedAssign.newBuilder().setX("x").setMask("mask").setValue(scalar(0));
    var request =
        ExecuteRequest.newBuilder()
            .putInputs("x", X)
            .putInputs("mask", MASK)
            .addSteps(Step.newBuilder().setMaskedAssign(assign));
    show("assign", stub.execute(request.build()));
  }

  private static void reshapeLike(TensorServiceBlockingV2Stub stub) throws StatusException {
    Tensor like = Tensor.newBuilder().addShape(2).addShape(3).build(); // Only its shape counts.
    var reshape = ReshapeLike.newBuilder().setX("x").setLike("like");
    var request =
        ExecuteRequest.newBuilder()
            .putInputs("x", X)
            .putInputs("like", like)
            .addSteps(Step.newBuilder().setReshapeLike(reshape));
    show("reshape_like", stub.execute(request.build()));
  }

  /** Sends 16 MiB and gets 8 MiB back, where one message holds 4 MiB. */
  private static void stream(TensorServiceBlockingV2Stub stub)
      throws InterruptedException, StatusException {
    var ramp = new float[1 << 22];
    for (int i = 0; i < ramp.length; i++) {
      ramp[i] = i + 1;
    }
    var request =
        ExecuteRequest.newBuilder()
            .putInputs("x", Tensors.of(ramp, ramp.length))
            .addSteps(maskAbove(ramp.length / 2))
            .addSteps(SELECT);
    show("stream", Tensors.stream(stub, request.build()));
  }

  /** Leaves x on the server, and then queries it without sending it again. */
  private static void resident(TensorServiceBlockingV2Stub stub) throws StatusException {
    String namespace = setting("TENSIFT_NAMESPACE", "default");
    String name = "example-" + UUID.randomUUID();
    // It replaces no tensor, and expires if this program dies before the delete.
    var store =
        Store.newBuilder().setName(name).setValue("x").setIfAbsent(true).setTtlMillis(600_000);
    stub.execute(
        ExecuteRequest.newBuilder()
            .setNamespace(namespace)
            .putInputs("x", X)
            .addSteps(Step.newBuilder().setStore(store))
            .build());
    var query =
        ExecuteRequest.newBuilder()
            .setNamespace(namespace)
            .addSteps(Step.newBuilder().setName("x").setLoad(Load.newBuilder().setName(name)))
            .addSteps(maskAbove(4))
            .addSteps(SELECT);
    show("resident", stub.execute(query.build()));
    stub.deleteTensor(
        DeleteTensorRequest.newBuilder().setNamespace(namespace).setName(name).build());
  }

  /** Tells one failure from the others by its reason. */
  private static void refusal(TensorServiceBlockingV2Stub stub) throws StatusException {
    Tensor tooShort = Tensors.of(new boolean[] {true, false}, 2);
    var request =
        ExecuteRequest.newBuilder().putInputs("x", X).putInputs("mask", tooShort).addSteps(SELECT);
    try {
      stub.execute(request.build());
      throw new AssertionError("the server took a mask that is too short");
    } catch (StatusException e) {
      if (e.getTrailers() == null || !"SHAPE_MISMATCH".equals(e.getTrailers().get(REASON))) {
        throw e;
      }
      System.out.println("refused: " + e.getStatus().getDescription());
    }
  }

  /** {@code mask = x > bound} */
  private static Step maskAbove(double bound) {
    var compare =
        Compare.newBuilder()
            .setOp(Compare.Op.OP_GREATER)
            .setA(Operand.newBuilder().setName("x"))
            .setB(scalar(bound));
    return Step.newBuilder().setName("mask").setCompare(compare).build();
  }

  private static Operand scalar(double value) {
    return Operand.newBuilder().setScalar(Scalar.newBuilder().setFloatValue(value)).build();
  }

  /** Prints the result's shape and its last few elements. */
  private static void show(String label, ExecuteResponse reply) {
    Tensor result = reply.getOutputsOrThrow("result");
    float[] values = Tensors.toFloats(result);
    float[] last = Arrays.copyOfRange(values, Math.max(0, values.length - 6), values.length);
    System.out.println(
        label + ": shape " + result.getShapeList() + ", ending in " + Arrays.toString(last));
  }

  private static String setting(String variable, String fallback) {
    String value = System.getenv(variable);
    return value == null || value.isEmpty() ? fallback : value;
  }
}
