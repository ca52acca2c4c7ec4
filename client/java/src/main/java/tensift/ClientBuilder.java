package tensift;

import io.grpc.ChannelCredentials;
import io.grpc.DecompressorRegistry;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.TlsChannelCredentials;
import io.grpc.netty.shaded.io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.shaded.io.netty.channel.EventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.MultiThreadIoEventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollDomainSocketChannel;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollIoHandler;
import io.grpc.netty.shaded.io.netty.channel.unix.DomainSocketAddress;
import io.grpc.netty.shaded.io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/** The settings of a {@link Client}. Each setting of TLS turns it on. Its files are PEM. */
public final class ClientBuilder {
  private final String address;
  private String token = "";
  private String namespace = "";
  private String device = "";
  private Duration timeout;
  private int retries = 5;
  private boolean usesTls;
  private Path authorities;
  private Path chain;
  private Path key;
  private String serverName;

  ClientBuilder(String address) {
    this.address = address.strip();
  }

  /** A bearer token, or null for none. */
  public ClientBuilder token(String token) {
    // One that was read from a file ends in a newline.
    this.token = token == null ? "" : token.strip();
    return this;
  }

  /** That of resident tensors; by default "default". */
  public ClientBuilder namespace(String namespace) {
    this.namespace = namespace;
    return this;
  }

  /** "cpu", "cuda" or "cuda:N"; by default the server picks. */
  public ClientBuilder device(String device) {
    this.device = device;
    return this;
  }

  /** How long each call may take, transfers included. By default there is no limit. */
  public ClientBuilder timeout(Duration timeout) {
    this.timeout = timeout;
    return this;
  }

  /** How often to repeat a call that failed and is safe to repeat; by default 5. */
  public ClientBuilder retries(int retries) {
    this.retries = retries;
    return this;
  }

  /** Trusts the public authorities. */
  public ClientBuilder tls() {
    usesTls = true;
    return this;
  }

  /** Trusts these authorities instead. */
  public ClientBuilder tls(Path authorities) {
    this.authorities = authorities;
    return tls();
  }

  /** The client's own chain and its unencrypted PKCS #8 key, for a server that asks for them. */
  public ClientBuilder certificate(Path chain, Path key) {
    this.chain = chain;
    this.key = key;
    return tls();
  }

  /** The name to expect in the server's certificate, if not the address's host. */
  public ClientBuilder serverName(String serverName) {
    this.serverName = serverName;
    return tls();
  }

  /** The first call connects, and fails with UNREACHABLE if it cannot. */
  public Client connect() {
    if (!address.matches("unix:.+|[^/]+:\\d{1,5}")) {
      throw new TensiftException(
          Reason.INVALID_VALUE, "the address \"%s\" is neither HOST:PORT nor unix:PATH", address);
    }
    if (!token.matches("[!-~]*")) {
      throw new TensiftException(
          Reason.INVALID_VALUE, "the token must be one word of printable ASCII");
    }
    try {
      return new Client(
          new Connection(address, retries, dialer()), namespace, device, timeout, null);
    } catch (IOException | IllegalArgumentException mistake) {
      throw new TensiftException(Reason.INVALID_VALUE, "the settings will not do: %s", mistake);
    }
  }

  private Supplier<ManagedChannel> dialer() throws IOException {
    NettyChannelBuilder builder;
    if (address.startsWith("unix:")) {
      var path = new DomainSocketAddress(address.replaceFirst("unix:(//)?", ""));
      builder = NettyChannelBuilder.forAddress(path, credentials());
      builder.channelType(EpollDomainSocketChannel.class, DomainSocketAddress.class);
      builder.eventLoopGroup(UnixLoop.GROUP).overrideAuthority("localhost");
    } else {
      int colon = address.lastIndexOf(':');
      int port = Integer.parseInt(address.substring(colon + 1));
      if (port >= 1 << 16) throw new IllegalArgumentException("there is no port " + port);
      builder = NettyChannelBuilder.forAddress(address.substring(0, colon), port, credentials());
    }
    if (serverName != null) builder.overrideAuthority(serverName);
    if (!token.isEmpty()) builder.intercept(Headers.adding("authorization", "Bearer " + token));
    return builder
            .userAgent("tensift-java")
            // gRPC would grow it only to 8 MiB, which does not fill a long link.
            .initialFlowControlWindow(DirectMemory.roomFor(32) * Piece.MOST_BYTES)
            .decompressorRegistry(DecompressorRegistry.emptyInstance())
            // gRPC would send calls to the web proxy in `https.proxyHost`.
            .proxyDetector(target -> null)
            // gRPC would repeat a refused stream, which a proxy may have passed on.
            .disableRetry()
            // Drops a connection whose other end has died.
            .keepAliveTime(1, TimeUnit.MINUTES)
            .keepAliveTimeout(1, TimeUnit.MINUTES)
        ::build;
  }

  private ChannelCredentials credentials() throws IOException {
    if (!usesTls) return InsecureChannelCredentials.create();
    var tls = TlsChannelCredentials.newBuilder();
    if (authorities != null) tls.trustManager(authorities.toFile());
    if (chain != null) tls.keyManager(chain.toFile(), key.toFile());
    return tls.build();
  }

  /** gRPC has a thread for other sockets only. This one starts at its first use. */
  private static final class UnixLoop {
    static final EventLoopGroup GROUP =
        new MultiThreadIoEventLoopGroup(
            1, new DefaultThreadFactory("tensift", true), EpollIoHandler.newFactory());
  }
}
