package tensift;

import static tensift.Program.wellFormed;

import io.grpc.Deadline;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import tensift.Call.Kind;
import tensift.v1.Append;
import tensift.v1.DeleteTensorRequest;
import tensift.v1.ExecuteBidiRequest;
import tensift.v1.ExecuteRequest;
import tensift.v1.ListTensorsRequest;
import tensift.v1.ListTensorsResponse;
import tensift.v1.Load;
import tensift.v1.MaskedAssign;
import tensift.v1.MaskedSelect;
import tensift.v1.ReshapeLike;
import tensift.v1.Step;
import tensift.v1.Store;
import tensift.v1.WatchRequest;

/**
 * A client of one tensift server, which any number of threads may share. docs/java.md is its
 * manual.
 *
 * <p>Calls block, and interrupting the thread cancels one. The arrays that a call is given must not
 * change until it returns. Each failure is a {@link TensiftException}.
 */
public final class Client implements AutoCloseable {
  /** The rest of a watch's message is for the text. */
  private static final int WATCH_INPUT_BYTES = 2 << 20;

  private final Connection connection;
  private final String namespace;
  private final String device;
  private final Duration timeout;
  private final Duration waitTimeout; // For a watch's later answers.

  Client(
      Connection connection,
      String namespace,
      String device,
      Duration timeout,
      Duration waitTimeout) {
    this.connection = connection;
    this.namespace = namespace;
    this.device = device;
    this.timeout = timeout;
    this.waitTimeout = waitTimeout;
  }

  /** A client of the server at HOST:PORT or unix:PATH, with the default settings. */
  public static Client connect(String address) {
    return builder(address).connect();
  }

  public static ClientBuilder builder(String address) {
    return new ClientBuilder(address);
  }

  /**
   * The same connection, with another limit for each call and for each wait of a watch. Closing
   * either closes both.
   */
  public Client withTimeout(Duration limit) {
    return new Client(connection, namespace, device, limit, limit);
  }

  /** Cancels the calls in flight. Resident tensors stay. */
  @Override
  public void close() {
    connection.close();
  }

  /** The one result of a text that writes nothing. */
  public Tensor eval(String text) {
    return eval(text, Map.of());
  }

  /** The same with variables, as in {@link Text}. */
  public Tensor eval(String text, Map<String, ?> variables) {
    return run(Text.of(text, variables)).result();
  }

  /** Runs a text as one request, of whose writes all land or none. */
  public Reply run(Text text) {
    return execute(program().with(text));
  }

  /**
   * The elements of x where the mask is true, as a 1-d tensor. The two broadcast against each other
   * at their last axes. To pick rows, evaluate "x[mask]".
   */
  public Tensor maskedSelect(Object x, Object mask) {
    Program p = program();
    var step = MaskedSelect.newBuilder().setX(p.input("x", x)).setMask(p.input("mask", mask));
    return execute(p.with(Step.newBuilder().setMaskedSelect(step))).result();
  }

  /** x as it is after NumPy's {@code x[mask] = value}. The value may be a number. */
  public Tensor maskedAssign(Object x, Object mask, Object value) {
    Program p = program();
    var step = MaskedAssign.newBuilder().setX(p.input("x", x)).setMask(p.input("mask", mask));
    step.setValue(p.operand("value", value));
    return execute(p.with(Step.newBuilder().setMaskedAssign(step))).result();
  }

  /** x with the shape of {@code like}, whose elements are not sent. */
  public Tensor reshapeLike(Object x, Object like) {
    Program p = program();
    var step = ReshapeLike.newBuilder().setX(p.input("x", x)).setLike(p.shape("like", like));
    return execute(p.with(Step.newBuilder().setReshapeLike(step))).result();
  }

  /** Keeps x on the server under the name, in place of what had it. */
  public Info put(String name, Object x, PutOption... options) {
    Program p = program();
    var step = Store.newBuilder().setName(wellFormed(name)).setValue(p.input("x", x));
    for (PutOption option : options) option.apply.accept(step);
    return execute(p.with(Step.newBuilder().setStore(step))).residents().get(name);
  }

  /** A resident tensor as {@link Reply#result}, with the version that this is. */
  public Reply get(String name) {
    return execute(
        program().with(Step.newBuilder().setLoad(Load.newBuilder().setName(wellFormed(name)))));
  }

  /** Adds rows to the end of a resident tensor. The reply says where they landed. */
  public Reply append(String name, Object rows) {
    return append(Append.newBuilder().setName(wellFormed(name)), rows);
  }

  /** The same, but the tensor must have that version. */
  public Reply append(String name, Object rows, long ifVersion) {
    return append(Append.newBuilder().setName(wellFormed(name)).setIfVersion(ifVersion), rows);
  }

  /** The resident tensors whose names start with the prefix, in the order of their names. */
  public List<Info> list(String prefix) {
    var request =
        ListTensorsRequest.newBuilder().setNamespace(namespace).setPrefix(wellFormed(prefix));
    var all = new ArrayList<Info>();
    Deadline deadline = deadlineAfter(timeout);
    do {
      var call = new Call<>(Method.LIST, Kind.READ, deadline, request.build());
      ListTensorsResponse page = connection.call(call, Assembly::only);
      page.getTensorsList().forEach(tensor -> all.add(Info.decode(tensor)));
      request.setPageToken(page.getNextPageToken());
    } while (!request.getPageToken().isEmpty());
    return all;
  }

  /** Removes a resident tensor, and returns what it was. */
  public Info delete(String name) {
    return delete(DeleteTensorRequest.newBuilder().setName(wellFormed(name)));
  }

  /** The same, but the tensor must have that version. */
  public Info delete(String name, long ifVersion) {
    return delete(
        DeleteTensorRequest.newBuilder().setName(wellFormed(name)).setIfVersion(ifVersion));
  }

  /**
   * What {@link #run} gives for a text that only reads: now, and again whenever a tensor that it
   * reads has changed. Each answer is the newest state, so a slow loop skips some. The wait
   * outlasts a restart of the server, and the builder's timeout bounds only the first. It holds
   * nothing between answers, and never ends but by an exception.
   */
  public Iterable<Reply> watch(Text text) {
    Program p = program().with(text);
    if (p.inputBytes() > WATCH_INPUT_BYTES) {
      throw new TensiftException(
          Reason.LIMIT_EXCEEDED,
          "the watch's variables take %d bytes, and the limit is %d; make them resident tensors",
          p.inputBytes(),
          WATCH_INPUT_BYTES);
    }
    ExecuteRequest program = p.whole();
    return () -> {
      // A call for each answer leaves no stale one waiting in a buffer.
      var request = WatchRequest.newBuilder().setProgram(program).setOnce(true);
      return Stream.generate(() -> nextAnswer(request)).iterator();
    };
  }

  private Reply nextAnswer(WatchRequest.Builder request) {
    boolean isFirst = request.getSeenVersionsCount() == 0;
    Deadline deadline = deadlineAfter(isFirst ? timeout : waitTimeout);
    var call =
        new Call<>(Method.WATCH, isFirst ? Kind.WATCH : Kind.WAIT, deadline, request.build());
    Reply reply = connection.call(call, Assembly::streamed);
    reply.residents().forEach((name, info) -> request.putSeenVersions(name, info.version()));
    return reply;
  }

  private Reply append(Append.Builder step, Object rows) {
    Program p = program();
    return execute(p.with(Step.newBuilder().setAppend(step.setRows(p.input("rows", rows)))));
  }

  private Info delete(DeleteTensorRequest.Builder request) {
    request.setNamespace(namespace);
    var call = new Call<>(Method.DELETE, Kind.WRITE, deadlineAfter(timeout), request.build());
    return connection.call(call, reply -> Info.decode(Assembly.only(reply).getTensor()));
  }

  /** Null for none. */
  private static Deadline deadlineAfter(Duration limit) {
    if (limit == null) return null;
    return Deadline.after(TimeUnit.NANOSECONDS.convert(limit), TimeUnit.NANOSECONDS);
  }

  private Program program() {
    return new Program(namespace, device);
  }

  /** Picks the call by the rule in docs/protocol.md. */
  private Reply execute(Program p) {
    Kind kind = p.writes ? Kind.WRITE : Kind.READ;
    Deadline deadline = deadlineAfter(timeout);
    if (p.inputBytes() > Piece.MOST_BYTES) {
      var first = Request.of(ExecuteBidiRequest.newBuilder().setProgram(p.bare()).build());
      var call = new Call<>(Method.EXECUTE_BIDI, kind, deadline, first, p.pieces());
      return connection.call(call, Assembly::streamed);
    }
    ExecuteRequest request = p.whole();
    if (!p.readsResident) {
      try {
        return connection.call(
            new Call<>(Method.EXECUTE, kind, deadline, request), Assembly::whole);
      } catch (TensiftException refusal) {
        // After that one, nothing was stored.
        if (refusal.reason() != Reason.REPLY_TOO_LARGE) throw refusal;
      }
    }
    var call = new Call<>(Method.EXECUTE_STREAM, kind, deadline, request);
    return connection.call(call, Assembly::streamed);
  }
}
