package tensift;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import tensift.v1.ExecuteRequest;
import tensift.v1.Operand;
import tensift.v1.Parameter;
import tensift.v1.Scalar;
import tensift.v1.Step;

/** A request whose inputs' elements stay apart until the call is chosen. */
final class Program {
  boolean writes;
  boolean readsResident;
  private final ExecuteRequest.Builder request = ExecuteRequest.newBuilder();
  private final Map<String, Elements> elements = new LinkedHashMap<>();

  Program(String namespace, String device) {
    request.setNamespace(namespace).setDevice(device);
  }

  /** Returns it. Half a surrogate pair would arrive as "?", and so as another name. */
  static String wellFormed(String text) {
    if (StandardCharsets.UTF_8.newEncoder().canEncode(text)) return text;
    throw new TensiftException(Reason.INVALID_VALUE, "a name or a text has half a surrogate pair");
  }

  Program with(Step.Builder step) {
    request.addSteps(step);
    writes = step.hasStore() || step.hasAppend();
    readsResident = step.hasLoad();
    return this;
  }

  Program with(Text text) {
    request
        .setText(wellFormed(text.source()))
        .setWrites(text.mayWrite())
        .putAllIfVersions(text.ifVersions());
    writes = text.mayWrite();
    readsResident = text.source().contains("@");
    text.variables().forEach(this::variable);
    return this;
  }

  /** Adds a tensor, and returns its name. */
  String input(String name, Object value) {
    Tensor tensor = tensorFor(name, value);
    boolean isBool = tensor.dtype() == DType.BOOL;
    request.putInputs(
        name, header(tensor).setDtype(tensor.dtype().encode()).setBitPacked(isBool).build());
    elements.put(name, isBool ? Elements.packed(tensor.booleans()) : new Elements(tensor.array()));
    return name;
  }

  /** The same for a tensor whose elements stay here. */
  String shape(String name, Object value) {
    request.putInputs(name, header(tensorFor(name, value)).build());
    return name;
  }

  Operand.Builder operand(String name, Object value) {
    Scalar.Builder scalar = scalarOf(name, value);
    if (scalar != null) return Operand.newBuilder().setScalar(scalar);
    return Operand.newBuilder().setName(input(name, value));
  }

  long inputBytes() {
    return elements.values().stream().mapToLong(Elements::bytes).sum();
  }

  /** The request with its elements. */
  ExecuteRequest whole() {
    ExecuteRequest.Builder whole = request.clone();
    elements.forEach(
        (name, all) -> {
          var input = whole.getInputsOrThrow(name).toBuilder();
          whole.putInputs(name, input.setData(all.whole()).build());
        });
    return whole.build();
  }

  /** The request without its elements. */
  ExecuteRequest bare() {
    return request.build();
  }

  /** Its elements, none of which is copied until it is sent. */
  List<Piece> pieces() {
    var pieces = new ArrayList<Piece>();
    elements.forEach(
        (name, all) -> {
          for (long offset = 0; offset < all.bytes(); offset += Piece.MOST_BYTES) {
            int length = (int) Math.min(Piece.MOST_BYTES, all.bytes() - offset);
            pieces.add(new Piece(name, all, offset, length));
          }
        });
    return pieces;
  }

  private void variable(String name, Object value) {
    Scalar.Builder scalar = scalarOf(name, value);
    if (scalar != null) {
      request.putParameters(name, Parameter.newBuilder().setScalar(scalar).build());
    } else if (value instanceof Resident resident) {
      request.putParameters(
          name, Parameter.newBuilder().setResident(wellFormed(resident.name())).build());
      readsResident = true;
    } else {
      input(name, value);
    }
  }

  /** Null for what is no number. */
  private static Scalar.Builder scalarOf(String name, Object value) {
    Scalar.Builder scalar = Scalar.newBuilder();
    if (value instanceof Boolean truth) return scalar.setBoolValue(truth);
    if (value instanceof BigInteger big && big.bitLength() >= 64) {
      if (big.signum() > 0 && big.bitLength() == 64) return scalar.setUintValue(big.longValue());
      throw new TensiftException(
          Reason.SCALAR_OVERFLOW, "%s: %s does not fit a 64-bit integer", name, big);
    }
    if (value instanceof Double || value instanceof Float || value instanceof BigDecimal) {
      return scalar.setFloatValue(((Number) value).doubleValue());
    }
    boolean isInteger =
        value instanceof Long
            || value instanceof Integer
            || value instanceof Short
            || value instanceof Byte
            || value instanceof BigInteger;
    return isInteger ? scalar.setIntValue(((Number) value).longValue()) : null;
  }

  private static Tensor tensorFor(String name, Object value) {
    try {
      return Tensor.from(value);
    } catch (TensiftException mistake) {
      throw new TensiftException(mistake.reason(), "%s: %s", name, mistake.getMessage());
    }
  }

  private static tensift.v1.Tensor.Builder header(Tensor tensor) {
    return tensift.v1.Tensor.newBuilder()
        .addAllShape(Arrays.stream(tensor.shape()).boxed().toList());
  }
}
