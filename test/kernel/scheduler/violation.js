/** A broken promise, as against a fault in the test itself. */
export class Violation extends Error {}

export function check(holds, message) {
  if (!holds) throw new Violation(message);
}
