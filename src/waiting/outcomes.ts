// What `stats()` is told of a call's answer.
import type { Gate, Verdict } from '../core/gate.js';
import { allAllowed } from './all-or-none.js';

/** A call that is allowed counts for every gate. One that is refused counts for the gates that refused it. */
export function countOutcome(gates: readonly Gate[], verdicts: readonly Verdict[]): void {
  const allowed = allAllowed(verdicts);
  for (let index = 0; index < gates.length; index++) {
    if (allowed === verdicts[index].allowed)
      gates[index].host.count(allowed, verdicts[index].degraded === true);
  }
}
