package tensift;

import com.google.protobuf.CodedInputStream;
import com.google.protobuf.Parser;
import com.google.protobuf.UnsafeByteOperations;
import io.grpc.MethodDescriptor;
import io.grpc.MethodDescriptor.Marshaller;
import io.grpc.MethodDescriptor.MethodType;
import io.grpc.Status;
import java.io.IOException;
import java.io.InputStream;

/** One of the service's methods, and the kind of message with which it replies. */
record Method<M>(String name, Parser<M> parser) {
  boolean isUpload() {
    return name.equals("ExecuteBidi");
  }

  /** For one call. A message's bytes last until the next is read, which spares a copy of each. */
  MethodDescriptor<Request, M> describe() {
    return MethodDescriptor.newBuilder(new Requests(), new Replies<>(parser))
        .setType(isUpload() ? MethodType.BIDI_STREAMING : MethodType.SERVER_STREAMING)
        .setFullMethodName("tensift.v1.TensorService/" + name)
        .build();
  }

  private static final class Requests implements Marshaller<Request> {
    @Override
    public InputStream stream(Request request) {
      return request.open();
    }

    @Override
    public Request parse(InputStream bytes) {
      throw new UnsupportedOperationException("a client reads no request");
    }
  }

  private static final class Replies<M> implements Marshaller<M> {
    private final Parser<M> parser;
    private byte[] buffer = {};

    Replies(Parser<M> parser) {
      this.parser = parser;
    }

    @Override
    public InputStream stream(M reply) {
      throw new UnsupportedOperationException("a client sends no reply");
    }

    @Override
    public M parse(InputStream bytes) {
      try {
        int size = bytes.available(); // All of it, since no message is compressed.
        if (buffer.length < size) buffer = new byte[size];
        size = bytes.readNBytes(buffer, 0, size);
        CodedInputStream fields = UnsafeByteOperations.unsafeWrap(buffer, 0, size).newCodedInput();
        fields.enableAliasing(true);
        return parser.parseFrom(fields);
      } catch (IOException malformed) {
        throw Status.DATA_LOSS.withCause(malformed).asRuntimeException();
      }
    }
  }
}
