package tensift;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** A primitive array as the bytes that travel, a piece at a time, so that it may pass 2 GiB. */
final class Elements {
  private final Object array;
  private final int width;

  Elements(Object array) {
    this.array = array;
    if (array instanceof long[] || array instanceof double[]) width = 8;
    else if (array instanceof int[] || array instanceof float[]) width = 4;
    else width = array instanceof short[] ? 2 : 1;
  }

  /** One bit for each, the lowest first. */
  static Elements packed(boolean[] bools) {
    byte[] bits = new byte[(int) ((bools.length + 7L) / 8)];
    int whole = bools.length / 8;
    for (int i = 0; i < whole; i++) {
      int eight = 0;
      for (int bit = 0; bit < 8; bit++) eight |= (bools[8 * i + bit] ? 1 : 0) << bit;
      bits[i] = (byte) eight;
    }
    for (int i = 8 * whole; i < bools.length; i++)
      bits[whole] |= (byte) ((bools[i] ? 1 : 0) << i % 8);
    return new Elements(bits);
  }

  long bytes() {
    return (long) Array.getLength(array) * width;
  }

  /** All the bytes of a small array. Here and below, bools must have been packed. */
  ByteString whole() {
    byte[] all = new byte[(int) bytes()];
    copy(0, all, all.length);
    return UnsafeByteOperations.unsafeWrap(all);
  }

  /** The bytes pass through a buffer that stays in the cache. */
  void writeTo(OutputStream out, long start, int length) throws IOException {
    byte[] piece = new byte[Math.min(length, 32 << 10)];
    for (int done = 0; done < length; done += piece.length) {
      int size = Math.min(piece.length, length - done);
      copy(start + done, piece, size);
      out.write(piece, 0, size);
    }
  }

  private void copy(long start, byte[] to, int size) {
    int first = (int) (start / width);
    int count = size / width;
    ByteBuffer out = ByteBuffer.wrap(to).order(ByteOrder.LITTLE_ENDIAN);
    if (array instanceof byte[] bytes) out.put(bytes, first, count);
    else if (array instanceof short[] shorts) out.asShortBuffer().put(shorts, first, count);
    else if (array instanceof int[] ints) out.asIntBuffer().put(ints, first, count);
    else if (array instanceof long[] longs) out.asLongBuffer().put(longs, first, count);
    else if (array instanceof float[] floats) out.asFloatBuffer().put(floats, first, count);
    else out.asDoubleBuffer().put((double[]) array, first, count);
  }

  /** Returns false if the bytes are not whole numbers that fit from {@code start} on. */
  boolean fill(long start, ByteString data) {
    if (data.size() % width != 0 || data.size() > bytes() - start) return false;
    int first = (int) (start / width);
    int count = data.size() / width;
    ByteBuffer in = data.asReadOnlyByteBuffer().order(ByteOrder.LITTLE_ENDIAN);
    if (array instanceof boolean[] bools) {
      for (int i = 0; i < count; i++) bools[first + i] = in.get() != 0;
    } else if (array instanceof byte[] bytes) in.get(bytes, first, count);
    else if (array instanceof short[] shorts) in.asShortBuffer().get(shorts, first, count);
    else if (array instanceof int[] ints) in.asIntBuffer().get(ints, first, count);
    else if (array instanceof long[] longs) in.asLongBuffer().get(longs, first, count);
    else if (array instanceof float[] floats) in.asFloatBuffer().get(floats, first, count);
    else in.asDoubleBuffer().get((double[]) array, first, count);
    return true;
  }
}
