package tensift;

import io.grpc.ClientInterceptor;
import io.grpc.Metadata;
import io.grpc.stub.MetadataUtils;

/** gRPC's metadata, of which ours is all text. */
final class Headers {
  private Headers() {}

  static Metadata.Key<String> key(String name) {
    return Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER);
  }

  /** Gives each call the header. */
  static ClientInterceptor adding(String name, String value) {
    var headers = new Metadata();
    headers.put(key(name), value);
    return MetadataUtils.newAttachHeadersInterceptor(headers);
  }
}
