/** A copy that is safe to keep. In V8 a slice of a string, or a sum of strings, keeps all it was made from alive. */
export function ownCopy(text: string): string {
  return ` ${text}`.slice(1);
}
