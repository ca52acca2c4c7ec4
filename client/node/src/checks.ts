// What plain JavaScript can get wrong, and protobuf would pass over in silence.

import { TensiftError } from "./errors";

/** A condition under a wrong name would otherwise make a write unconditional. */
export function checkOptions(options: object, known: readonly string[]): void {
  if (typeof options !== "object" || options === null) {
    throw new TensiftError(
      "INVALID_VALUE",
      `the options must be an object, not ${String(options)}`,
    );
  }
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined || known.includes(name)) continue;
    throw new TensiftError(
      "INVALID_VALUE",
      `there is no option ${name} here, only ${known.join(", ")}`,
    );
  }
}

/** Returns it. Protobuf would drop a null. */
export function checkVersion(version: number | undefined): number | undefined {
  if (version === undefined || Number.isSafeInteger(version)) return version;
  const given = `${typeof version} ${String(version)}`;
  throw new TensiftError("INVALID_VALUE", `a version is a whole number, and not the ${given}`);
}

/** Returns it. Half a surrogate pair would arrive as another character, and so as another name. */
export function checkString(text: string): string {
  if (typeof text === "string" && text.isWellFormed()) return text;
  throw new TensiftError("INVALID_VALUE", `expected a well-formed string, not ${String(text)}`);
}

/** The entries of an object or of a Map. */
export function entriesOf<T>(given: Record<string, T> | ReadonlyMap<string, T>): [string, T][] {
  if (typeof given !== "object" || given === null || Array.isArray(given)) {
    throw new TensiftError("INVALID_VALUE", `expected an object or a Map, not ${String(given)}`);
  }
  return Symbol.iterator in given ? [...(given as ReadonlyMap<string, T>)] : Object.entries(given);
}
