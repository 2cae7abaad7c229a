/** A copy that is safe to keep. In V8, a slice of a string keeps the whole of that string in memory. */
export function ownCopy(text: string): string {
  return ` ${text}`.slice(1);
}
