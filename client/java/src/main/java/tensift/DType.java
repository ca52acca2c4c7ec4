package tensift;

import java.util.Locale;
import tensift.v1.Dtype;

/**
 * The type of a tensor's elements. Where Java has no such type, an array holds the elements' bits.
 * A complex element takes two numbers, the real part first.
 */
public enum DType {
  // An array stands for the first dtype that it holds.
  BOOL(boolean.class),
  INT8(byte.class),
  INT16(short.class),
  INT32(int.class),
  INT64(long.class),
  FLOAT32(float.class),
  FLOAT64(double.class),
  UINT8(byte.class),
  UINT16(short.class),
  UINT32(int.class),
  UINT64(long.class),
  FLOAT16(short.class),
  BFLOAT16(short.class),
  FLOAT8_E4M3FN(byte.class),
  FLOAT8_E5M2(byte.class),
  COMPLEX64(float.class),
  COMPLEX128(double.class);

  final Class<?> primitive;

  DType(Class<?> primitive) {
    this.primitive = primitive;
  }

  /** NumPy's name, such as "float32". */
  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }

  int numbersInElement() {
    return this == COMPLEX64 || this == COMPLEX128 ? 2 : 1;
  }

  Dtype encode() {
    return Dtype.valueOf("DTYPE_" + name());
  }

  static DType decode(Dtype dtype) {
    if (dtype == Dtype.UNRECOGNIZED || dtype == Dtype.DTYPE_UNSPECIFIED) {
      throw new TensiftException(
          Reason.INTERNAL, "the server sent a dtype that this library lacks");
    }
    return valueOf(dtype.name().substring("DTYPE_".length()));
  }
}
