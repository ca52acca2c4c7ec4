package tensift;

import com.google.protobuf.CodedInputStream;
import com.google.protobuf.Empty;
import com.google.protobuf.Parser;
import com.google.protobuf.UnsafeByteOperations;
import io.grpc.MethodDescriptor;
import io.grpc.MethodDescriptor.Marshaller;
import io.grpc.MethodDescriptor.MethodType;
import io.grpc.Status;
import java.io.IOException;
import java.io.InputStream;
import tensift.v1.DeleteTensorResponse;
import tensift.v1.ExecuteResponse;
import tensift.v1.ExecuteStreamResponse;
import tensift.v1.ListTensorsResponse;

/** A gRPC method, and the kind of message with which it replies. */
record Method<M>(String path, Parser<M> parser) {
  static final Method<ExecuteResponse> EXECUTE = ours("Execute", ExecuteResponse.parser());
  static final Method<ExecuteStreamResponse> EXECUTE_STREAM =
      ours("ExecuteStream", ExecuteStreamResponse.parser());
  static final Method<ExecuteStreamResponse> EXECUTE_BIDI =
      ours("ExecuteBidi", ExecuteStreamResponse.parser());
  static final Method<ExecuteStreamResponse> WATCH = ours("Watch", ExecuteStreamResponse.parser());
  static final Method<ListTensorsResponse> LIST = ours("ListTensors", ListTensorsResponse.parser());
  static final Method<DeleteTensorResponse> DELETE =
      ours("DeleteTensor", DeleteTensorResponse.parser());
  static final Method<Empty> UPLOAD_PART = ours("UploadPart", Empty.parser());
  static final Method<Empty> HEALTH = new Method<>("grpc.health.v1.Health/Check", Empty.parser());

  private static <M> Method<M> ours(String name, Parser<M> parser) {
    return new Method<>("tensift.v1.TensorService/" + name, parser);
  }

  boolean isUpload() {
    return this == EXECUTE_BIDI;
  }

  /** For one call. A message's bytes last until the next is read, which spares a copy of each. */
  MethodDescriptor<Request, M> describe() {
    return MethodDescriptor.newBuilder(new Requests(), new Replies<>(parser))
        .setType(isUpload() ? MethodType.BIDI_STREAMING : MethodType.SERVER_STREAMING)
        .setFullMethodName(path)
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
