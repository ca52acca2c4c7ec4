package tensift;

import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.Message;
import com.google.protobuf.WireFormat;
import io.grpc.Drainable;
import io.grpc.KnownLength;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import tensift.v1.Chunk;
import tensift.v1.ExecuteBidiRequest;

/** A message to send. gRPC may ask for its bytes more than once. */
record Request(int size, Request.Writer writer) {
  interface Writer {
    void writeTo(OutputStream out) throws IOException;
  }

  static Request of(Message message) {
    return new Request(message.getSerializedSize(), message::writeTo);
  }

  /** An ExecuteBidiRequest with a chunk, whose bytes go from the array to gRPC's buffers. */
  static Request chunk(String name, Elements elements, long start, int length) {
    int head =
        CodedOutputStream.computeStringSize(Chunk.NAME_FIELD_NUMBER, name) + sizeOfField(length);
    return new Request(
        sizeOfField(head + length) + head + length,
        out -> {
          var fields = CodedOutputStream.newInstance(out, head + sizeOfField(head + length));
          beginField(fields, ExecuteBidiRequest.CHUNK_FIELD_NUMBER, head + length);
          fields.writeString(Chunk.NAME_FIELD_NUMBER, name);
          beginField(fields, Chunk.DATA_FIELD_NUMBER, length);
          fields.flush();
          elements.writeTo(out, start, length);
        });
  }

  InputStream open() {
    final class Bytes extends InputStream implements KnownLength, Drainable {
      @Override
      public int available() {
        return size;
      }

      @Override
      public int drainTo(OutputStream out) throws IOException {
        writer.writeTo(out);
        return size;
      }

      @Override
      public int read() {
        throw new UnsupportedOperationException("gRPC's transports drain a message");
      }
    }
    return new Bytes();
  }

  /** Without its bytes. */
  private static int sizeOfField(int length) {
    return 1 + CodedOutputStream.computeUInt32SizeNoTag(length);
  }

  private static void beginField(CodedOutputStream out, int number, int length) throws IOException {
    out.writeTag(number, WireFormat.WIRETYPE_LENGTH_DELIMITED);
    out.writeUInt32NoTag(length);
  }
}
