package tensift;

import com.google.protobuf.ByteString;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import tensift.v1.Chunk;
import tensift.v1.ExecuteResponse;
import tensift.v1.ExecuteStreamResponse;

/** Fills a reply's tensors as their bytes come. */
final class Assembly {
  private final ExecuteResponse header;
  private final List<Tensor> results = new ArrayList<>();
  private final Map<String, Elements> outputs = new HashMap<>();
  private final Map<String, Long> filled = new HashMap<>();

  private Assembly(ExecuteResponse header) {
    this.header = header;
    for (int i = 0; i < header.getOutputsCount(); i++) {
      String name = header.containsOutputs("result") ? "result" : "result_" + i;
      var output = header.getOutputsOrDefault(name, tensift.v1.Tensor.getDefaultInstance());
      long[] shape = output.getShapeList().stream().mapToLong(Long::longValue).toArray();
      results.add(Tensor.allocate(DType.decode(output.getDtype()), shape));
      outputs.put(name, new Elements(results.get(i).array()));
      filled.put(name, 0L);
      add(name, output.getData());
    }
  }

  static Reply whole(Iterator<ExecuteResponse> messages) {
    return new Assembly(only(messages)).finish();
  }

  static Reply streamed(Iterator<ExecuteStreamResponse> messages) {
    if (!messages.hasNext()) throw broken("sent no reply");
    var assembly = new Assembly(messages.next().getHeader());
    while (messages.hasNext()) {
      Chunk chunk = messages.next().getChunk();
      assembly.add(chunk.getName(), chunk.getData());
    }
    return assembly.finish();
  }

  /** The one message of a reply, once its call has ended well. */
  static <M> M only(Iterator<M> messages) {
    M message = messages.hasNext() ? messages.next() : null;
    if (message == null || messages.hasNext()) throw broken("did not send one reply");
    return message;
  }

  private void add(String name, ByteString bytes) {
    if (!outputs.containsKey(name) || !outputs.get(name).fill(filled.get(name), bytes)) {
      throw broken("sent bytes that " + name + " has no room for");
    }
    filled.merge(name, (long) bytes.size(), Long::sum);
  }

  private Reply finish() {
    for (String name : outputs.keySet()) {
      if (filled.get(name) != outputs.get(name).bytes()) throw broken("sent only part of " + name);
    }
    var residents = new HashMap<String, Info>();
    for (var one : header.getResidentsList()) residents.put(one.getName(), Info.decode(one));
    var appended = new HashMap<String, Rows>();
    header
        .getAppendedMap()
        .forEach((name, rows) -> appended.put(name, new Rows(rows.getStart(), rows.getStop())));
    return new Reply(List.copyOf(results), Map.copyOf(residents), Map.copyOf(appended));
  }

  private static TensiftException broken(String what) {
    return new TensiftException(Reason.INTERNAL, "the server %s", what);
  }
}
