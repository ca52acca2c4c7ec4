package tensift;

/** Among a text's variables, it stands for the resident tensor of that name. */
public record Resident(String name) {}
