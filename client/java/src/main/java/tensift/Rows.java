package tensift;

/** The rows from {@code start} up to, and without, {@code stop}. */
public record Rows(long start, long stop) {}
