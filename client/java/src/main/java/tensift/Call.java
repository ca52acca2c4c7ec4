package tensift;

import com.google.protobuf.Message;
import io.grpc.Deadline;
import java.util.List;

/**
 * A request to one of the service's methods, and how to treat it.
 *
 * @param deadline null for none
 * @param pieces those that follow the request of an upload
 */
record Call<M>(
    Method<M> method, Kind kind, Deadline deadline, Request request, List<Piece> pieces) {
  enum Kind {
    READ,
    WRITE,
    /** A watch's first answer. */
    WATCH,
    /** A later one, which waits for a change, so its retries are not counted. */
    WAIT
  }

  Call(Method<M> method, Kind kind, Deadline deadline, Message request) {
    this(method, kind, deadline, Request.of(request), List.of());
  }
}
