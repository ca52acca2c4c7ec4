package tensift;

import java.util.List;
import java.util.Map;

/**
 * The outcome of a request.
 *
 * @param results a text's last expression, or each part of that if it is a tuple
 * @param residents the tensors that it used, by name; one that it wrote has its new version
 * @param appended where rows landed, by the tensor's name
 */
public record Reply(List<Tensor> results, Map<String, Info> residents, Map<String, Rows> appended) {
  /** The one result. */
  public Tensor result() {
    if (results.size() == 1) return results.get(0);
    throw new TensiftException(
        Reason.INVALID_PROGRAM, "the text has %d results; use run and results()", results.size());
  }
}
