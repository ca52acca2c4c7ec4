package tensift;

/** What every failed call throws. Unless its reason is OUTCOME_UNKNOWN, it changed nothing. */
public final class TensiftException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final Reason reason;

  TensiftException(Reason reason, String format, Object... values) {
    super(format.formatted(values));
    this.reason = reason;
  }

  public Reason reason() {
    return reason;
  }

  @Override
  public String toString() {
    return getClass().getName() + ": " + reason + ": " + getMessage();
  }
}
