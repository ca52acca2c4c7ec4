import com.google.gson.Gson;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import tensift.*;

/** Makes calls with the Java client. ../puppet.py says what comes in and goes out. */
public final class Puppet {
  private static final Gson JSON = new Gson();

  private Client client;
  private Iterator<Reply> answers;

  private static Object decode(JsonObject value) {
    if (value.has("resident")) return new Resident(value.get("resident").getAsString());
    if (value.has("int")) return value.get("int").getAsLong();
    if (value.has("float")) return value.get("float").getAsDouble();
    if (value.has("bool")) return value.get("bool").getAsBoolean();
    DType dtype = DType.valueOf(value.get("dtype").getAsString().toUpperCase());
    byte[] bytes = Base64.getDecoder().decode(value.get("data").getAsString());
    ByteBuffer in = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    Object array =
        switch (dtype) {
          case BOOL -> new boolean[bytes.length];
          case INT8, UINT8, FLOAT8_E4M3FN, FLOAT8_E5M2 -> bytes;
          case INT16, UINT16, FLOAT16, BFLOAT16 -> new short[bytes.length / 2];
          case INT32, UINT32 -> new int[bytes.length / 4];
          case INT64, UINT64 -> new long[bytes.length / 8];
          case FLOAT32, COMPLEX64 -> new float[bytes.length / 4];
          case FLOAT64, COMPLEX128 -> new double[bytes.length / 8];
        };
    if (array instanceof boolean[] a)
      IntStream.range(0, a.length).forEach(i -> a[i] = bytes[i] != 0);
    if (array instanceof short[] a) in.asShortBuffer().get(a);
    if (array instanceof int[] a) in.asIntBuffer().get(a);
    if (array instanceof long[] a) in.asLongBuffer().get(a);
    if (array instanceof float[] a) in.asFloatBuffer().get(a);
    if (array instanceof double[] a) in.asDoubleBuffer().get(a);
    return Tensor.of(dtype, array).reshape(JSON.fromJson(value.get("shape"), long[].class));
  }

  private static Map<String, Object> encode(Tensor tensor) {
    Object array = tensor.array();
    ByteBuffer out = ByteBuffer.allocate(8 * Array.getLength(array)).order(ByteOrder.LITTLE_ENDIAN);
    if (array instanceof boolean[] a) for (boolean one : a) out.put((byte) (one ? 1 : 0));
    if (array instanceof byte[] a) out.put(a);
    if (array instanceof short[] a) for (short one : a) out.putShort(one);
    if (array instanceof int[] a) for (int one : a) out.putInt(one);
    if (array instanceof long[] a) for (long one : a) out.putLong(one);
    if (array instanceof float[] a) for (float one : a) out.putFloat(one);
    if (array instanceof double[] a) for (double one : a) out.putDouble(one);
    String data =
        StandardCharsets.US_ASCII.decode(Base64.getEncoder().encode(out.flip())).toString();
    return Map.of("dtype", tensor.dtype().toString(), "shape", tensor.shape(), "data", data);
  }

  private void connect(JsonObject order) {
    if (client != null) client.close();
    ClientBuilder builder = Client.builder(order.get("address").getAsString());
    if (order.has("token")) builder.token(order.get("token").getAsString());
    if (order.has("namespace")) builder.namespace(order.get("namespace").getAsString());
    if (order.has("retries")) builder.retries(order.get("retries").getAsInt());
    if (order.has("ca")) builder.tls(path(order, "ca"));
    if (order.has("cert")) builder.certificate(path(order, "cert"), path(order, "key"));
    client = builder.connect();
  }

  private static Path path(JsonObject order, String key) {
    return Path.of(order.get(key).getAsString());
  }

  private static Text text(JsonObject order, Map<String, Object> values) {
    Text text = Text.of(order.get("text").getAsString(), values);
    if (order.has("writes")) text = text.writes();
    if (!order.has("if_versions")) return text;
    for (var version : order.getAsJsonObject("if_versions").entrySet()) {
      text = text.ifVersion(version.getKey(), version.getValue().getAsLong());
    }
    return text;
  }

  private static PutOption[] putOptions(JsonObject order) {
    var options = new ArrayList<PutOption>();
    if (order.has("if_version"))
      options.add(PutOption.ifVersion(order.get("if_version").getAsLong()));
    if (order.has("if_absent")) options.add(PutOption.ifAbsent());
    if (order.has("ttl_ms"))
      options.add(PutOption.ttl(Duration.ofMillis(order.get("ttl_ms").getAsLong())));
    if (order.has("transient")) options.add(PutOption.inMemoryOnly());
    return options.toArray(PutOption[]::new);
  }

  /** Returns the results, and adds the rest to {@code answer}. */
  private List<Tensor> call(JsonObject order, Map<String, Object> v, Map<String, Object> answer) {
    Client c = client;
    if (order.has("timeout_ms"))
      c = c.withTimeout(Duration.ofMillis(order.get("timeout_ms").getAsLong()));
    String name = order.has("name") ? order.get("name").getAsString() : "";
    JsonElement version = order.get("if_version");
    switch (order.get("call").getAsString()) {
      case "connect" -> connect(order);
      case "put" -> c.put(name, v.get("x"), putOptions(order));
      case "append" -> {
        Reply reply =
            version == null
                ? c.append(name, v.get("rows"))
                : c.append(name, v.get("rows"), version.getAsLong());
        answer.put(
            "rows", List.of(reply.appended().get(name).start(), reply.appended().get(name).stop()));
      }
      case "delete" ->
          answer.put(
              "version",
              (version == null ? c.delete(name) : c.delete(name, version.getAsLong())).version());
      case "list" ->
          answer.put(
              "listed",
              c.list(name).stream()
                  .map(
                      one ->
                          List.of(
                              one.name(),
                              one.dtype().toString(),
                              one.shape(),
                              one.ttl().isPresent()))
                  .toList());
      case "get" -> {
        Reply reply = c.get(name);
        answer.put("version", reply.residents().get(name).version());
        return reply.results();
      }
      case "run" -> {
        return c.run(text(order, v)).results();
      }
      case "select" -> {
        return List.of(c.maskedSelect(v.get("x"), v.get("mask")));
      }
      case "assign" -> {
        return List.of(c.maskedAssign(v.get("x"), v.get("mask"), v.get("value")));
      }
      case "reshape_like" -> {
        return List.of(c.reshapeLike(v.get("x"), v.get("like")));
      }
      default -> {
        if (order.has("text")) answers = c.watch(text(order, v)).iterator();
        return answers.next().results();
      }
    }
    return List.of();
  }

  private Map<String, Object> obey(JsonObject order) {
    var values = new HashMap<String, Object>();
    if (order.has("values")) {
      order
          .getAsJsonObject("values")
          .asMap()
          .forEach((name, value) -> values.put(name, decode(value.getAsJsonObject())));
    }
    if (order.has("cancel_ms")) {
      CompletableFuture.delayedExecutor(order.get("cancel_ms").getAsLong(), TimeUnit.MILLISECONDS)
          .execute(Thread.currentThread()::interrupt);
    }
    var answer = new HashMap<String, Object>();
    List<Tensor> results = List.of();
    long start = System.nanoTime();
    try {
      for (int i = order.has("repeat") ? order.get("repeat").getAsInt() : 1; i > 0; i--) {
        results = call(order, values, answer);
      }
    } catch (TensiftException failure) {
      return Map.of(
          "reason",
          failure.reason(),
          "message",
          failure.getMessage(),
          "interrupted",
          Thread.interrupted());
    }
    answer.put("seconds", (System.nanoTime() - start) / 1e9);
    answer.put("results", results.stream().map(Puppet::encode).toList());
    return answer;
  }

  public static void main(String[] words) {
    var puppet = new Puppet();
    new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))
        .lines()
        .forEach(
            line ->
                System.out.println(
                    JSON.toJson(puppet.obey(JSON.fromJson(line, JsonObject.class)))));
  }
}
