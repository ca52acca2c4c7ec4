package tensift;

import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * Describes a resident tensor.
 *
 * @param version larger after each write
 * @param ttl the time until it is deleted, if it ever is
 */
public record Info(
    String name,
    long version,
    DType dtype,
    List<Long> shape,
    String device,
    Optional<Duration> ttl) {

  static Info decode(tensift.v1.Resident resident) {
    return new Info(
        resident.getName(),
        resident.getVersion(),
        DType.decode(resident.getDtype()),
        List.copyOf(resident.getShapeList()),
        resident.getDevice(),
        Optional.of(Duration.ofMillis(resident.getTtlMillis()))
            .filter(ttl -> resident.hasTtlMillis()));
  }
}
