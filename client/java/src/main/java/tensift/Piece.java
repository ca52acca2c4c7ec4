package tensift;

/** Of the input of that name, {@code length} bytes from {@code offset} on. */
record Piece(String name, Elements elements, long offset, int length) {
  static final int MOST_BYTES = 1 << 20;
}
