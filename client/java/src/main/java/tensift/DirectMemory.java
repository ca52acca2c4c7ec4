package tensift;

import io.grpc.netty.shaded.io.netty.util.internal.PlatformDependent;

/** gRPC keeps bytes that are on their way in direct memory, of which a JVM may have little. */
final class DirectMemory {
  private DirectMemory() {}

  /** As many of the pieces as one direction of a connection may hold, and at least one. */
  static int roomFor(int pieces) {
    long share = PlatformDependent.maxDirectMemory() / 4 / Piece.MOST_BYTES;
    return (int) Math.max(Math.min(pieces, share), 1);
  }
}
