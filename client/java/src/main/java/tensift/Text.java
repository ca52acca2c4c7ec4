package tensift;

import java.util.HashMap;
import java.util.Map;

/**
 * Statements in NumPy's spelling, with what they need. docs/text.md is the reference. Each method
 * returns a changed copy.
 *
 * @param variables each is a number, a Boolean, a primitive array, a Tensor or a Resident
 * @param mayWrite whether it may write resident tensors
 * @param ifVersions for some that it writes, the version that each must have
 */
public record Text(
    String source, Map<String, ?> variables, boolean mayWrite, Map<String, Long> ifVersions) {

  public Text {
    variables = Map.copyOf(variables);
    ifVersions = Map.copyOf(ifVersions);
  }

  public static Text of(String source) {
    return of(source, Map.of());
  }

  public static Text of(String source, Map<String, ?> variables) {
    return new Text(source, variables, false, Map.of());
  }

  /** Lets it write resident tensors. */
  public Text writes() {
    return new Text(source, variables, true, ifVersions);
  }

  /** Has it refused with VERSION_MISMATCH unless that tensor, which it writes, has the version. */
  public Text ifVersion(String name, long version) {
    var versions = new HashMap<>(ifVersions);
    versions.put(name, version);
    return new Text(source, variables, mayWrite, versions);
  }
}
