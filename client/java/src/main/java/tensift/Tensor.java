package tensift;

import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.stream.LongStream;

/**
 * A dense array in row-major order, which shares a flat Java array. Wherever one is taken, a bare
 * array will do too, as a 1-d tensor.
 */
public final class Tensor {
  private final DType dtype;
  private final Object array;
  private final long[] shape;

  private Tensor(DType dtype, Object array, long[] shape) {
    this.dtype = dtype;
    this.array = array;
    this.shape = shape.clone();
  }

  /**
   * A tensor of a {@code float[]} or another primitive array, or a copy of rows such as a {@code
   * float[][]}. Without a shape it has the array's.
   */
  public static Tensor of(Object array, long... shape) {
    if (array instanceof Object[] rows && array.getClass().getComponentType().isArray()) {
      return shape.length == 0 ? stack(rows) : stack(rows).reshape(shape);
    }
    for (DType dtype : DType.values()) {
      if (dtype.primitive.arrayType().isInstance(array)) return of(dtype, array, shape);
    }
    throw new TensiftException(
        Reason.WRONG_DTYPE,
        "expected a primitive array, a Tensor, a number or a Resident, not %s",
        kindOf(array));
  }

  /** Java would otherwise take these longs for the shape of the form above. */
  public static Tensor of(DType dtype, long[] array) {
    return of(dtype, array, new long[0]);
  }

  /** The same with a dtype that the array does not imply, such as UINT8 for a {@code byte[]}. */
  public static Tensor of(DType dtype, Object array, long... shape) {
    if (!dtype.primitive.arrayType().isInstance(array)) {
      throw new TensiftException(
          Reason.WRONG_DTYPE, "%s needs a %s[], not %s", dtype, dtype.primitive, kindOf(array));
    }
    long size = Array.getLength(array) / dtype.numbersInElement();
    return new Tensor(dtype, array, shape).reshape(shape.length == 0 ? new long[] {size} : shape);
  }

  /** The same array with another shape. With no sizes it is 0-d. */
  public Tensor reshape(long... sizes) {
    int length = Array.getLength(array);
    if (lengthFor(dtype, sizes) != length) {
      throw new TensiftException(
          Reason.INVALID_TENSOR,
          "%d numbers do not fill %s %s",
          length,
          dtype,
          Arrays.toString(sizes));
    }
    return new Tensor(dtype, array, sizes);
  }

  static Tensor from(Object value) {
    return value instanceof Tensor tensor ? tensor : of(value);
  }

  static Tensor allocate(DType dtype, long[] shape) {
    int length = lengthFor(dtype, shape);
    if (length < 0) {
      throw new TensiftException(
          Reason.LIMIT_EXCEEDED,
          "no Java array holds %s %s; fetch it in slices",
          dtype,
          Arrays.toString(shape));
    }
    return new Tensor(dtype, Array.newInstance(dtype.primitive, length), shape);
  }

  public DType dtype() {
    return dtype;
  }

  public long[] shape() {
    return shape.clone();
  }

  /** The elements, not copied. The methods below give the same, and refuse another type. */
  public Object array() {
    return array;
  }

  public boolean[] booleans() {
    return as(boolean[].class);
  }

  public byte[] bytes() {
    return as(byte[].class);
  }

  public short[] shorts() {
    return as(short[].class);
  }

  public int[] ints() {
    return as(int[].class);
  }

  public long[] longs() {
    return as(long[].class);
  }

  public float[] floats() {
    return as(float[].class);
  }

  public double[] doubles() {
    return as(double[].class);
  }

  @Override
  public String toString() {
    return "Tensor " + dtype + " " + Arrays.toString(shape);
  }

  private <T> T as(Class<T> type) {
    if (type.isInstance(array)) return type.cast(array);
    throw new TensiftException(
        Reason.WRONG_DTYPE, "the tensor is %s, so its elements are %ss()", dtype, dtype.primitive);
  }

  private static Tensor stack(Object[] rows) {
    // With no rows, an empty one stands in for their dtype and their number of axes.
    Class<?> element = rows.getClass().getComponentType().getComponentType();
    Tensor first = of(rows.length > 0 ? rows[0] : Array.newInstance(element, 0));
    long[] shape =
        LongStream.concat(LongStream.of(rows.length), Arrays.stream(first.shape)).toArray();
    Tensor all = allocate(first.dtype, shape);
    int length = Array.getLength(first.array);
    for (int i = 0; i < rows.length; i++) {
      Tensor row = i == 0 ? first : of(rows[i]);
      if (row.dtype != first.dtype || !Arrays.equals(row.shape, first.shape)) {
        throw new TensiftException(Reason.INVALID_TENSOR, "the rows of the array differ");
      }
      System.arraycopy(row.array, 0, all.array, i * length, length);
    }
    return all;
  }

  /** Negative if no array is that long. */
  private static int lengthFor(DType dtype, long[] shape) {
    double length = dtype.numbersInElement();
    for (long size : shape) length *= size < 0 ? Double.NaN : size;
    return length <= Integer.MAX_VALUE - 8 ? (int) length : -1;
  }

  private static String kindOf(Object value) {
    return value == null ? "null" : value.getClass().getTypeName();
  }
}
