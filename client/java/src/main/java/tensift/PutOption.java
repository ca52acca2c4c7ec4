package tensift;

import java.time.Duration;
import java.util.function.Consumer;
import tensift.v1.Store;

/** A condition or a setting of {@link Client#put}. */
public final class PutOption {
  final Consumer<Store.Builder> apply;

  private PutOption(Consumer<Store.Builder> apply) {
    this.apply = apply;
  }

  /** Refuse with VERSION_MISMATCH unless the tensor has this version. */
  public static PutOption ifVersion(long version) {
    return new PutOption(store -> store.setIfVersion(version));
  }

  /** Refuse with ALREADY_EXISTS if there is such a tensor. */
  public static PutOption ifAbsent() {
    return new PutOption(store -> store.setIfAbsent(true));
  }

  /** Delete it after that long, or never for zero. Without this, an old tensor's time stays. */
  public static PutOption ttl(Duration ttl) {
    // Rounding towards zero could give zero.
    long millis = ttl.isNegative() ? -1 : ttl.plusNanos(999_999).toMillis();
    return new PutOption(store -> store.setTtlMillis(millis));
  }

  /** Keep it off the disk, so that a restart loses it. */
  public static PutOption inMemoryOnly() {
    return new PutOption(store -> store.setTransient(true));
  }
}
