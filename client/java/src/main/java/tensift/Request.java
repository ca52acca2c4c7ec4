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
import tensift.v1.UploadPartRequest;

/** A message to send. gRPC may ask for its bytes more than once. */
record Request(int size, Request.Writer writer) {
  interface Writer {
    void writeTo(OutputStream out) throws IOException;
  }

  static Request of(Message message) {
    return new Request(message.getSerializedSize(), message::writeTo);
  }

  static Request chunk(Piece piece) {
    return withChunk(
        ExecuteBidiRequest.getDefaultInstance(), ExecuteBidiRequest.CHUNK_FIELD_NUMBER, piece);
  }

  static Request part(Piece piece) {
    Message rest = UploadPartRequest.newBuilder().setOffset(piece.offset()).build();
    return withChunk(rest, UploadPartRequest.CHUNK_FIELD_NUMBER, piece);
  }

  /** The message with a Chunk in that field, whose bytes go from the array to gRPC's buffers. */
  private static Request withChunk(Message rest, int field, Piece piece) {
    int chunkSize =
        CodedOutputStream.computeStringSize(Chunk.NAME_FIELD_NUMBER, piece.name())
            + sizeOfField(piece.length());
    int size = rest.getSerializedSize() + sizeOfField(chunkSize);
    return new Request(
        size,
        out -> {
          var fields = CodedOutputStream.newInstance(out, size - piece.length());
          rest.writeTo(fields);
          beginField(fields, field, chunkSize);
          fields.writeString(Chunk.NAME_FIELD_NUMBER, piece.name());
          beginField(fields, Chunk.DATA_FIELD_NUMBER, piece.length());
          fields.flush();
          piece.elements().writeTo(out, piece.offset(), piece.length());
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

  /** With its tag, its length and its bytes. */
  private static int sizeOfField(int length) {
    return 1 + CodedOutputStream.computeUInt32SizeNoTag(length) + length;
  }

  private static void beginField(CodedOutputStream out, int number, int length) throws IOException {
    out.writeTag(number, WireFormat.WIRETYPE_LENGTH_DELIMITED);
    out.writeUInt32NoTag(length);
  }
}
