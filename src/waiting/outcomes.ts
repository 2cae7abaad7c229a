// What `stats()` is told of a call's answer.
import type { Gate, Verdict } from '../core/gate.js';
import { allAllowed } from './all-or-none.js';

/**
 * A call that is allowed counts for every limiter, and one that is refused counts for those that refused it.
 * A plan is several gates of one limiter, and counts once.
 */
export function countOutcome(gates: readonly Gate[], verdicts: readonly Verdict[]): void {
  const allowed = allAllowed(verdicts);
  for (let index = 0; index < gates.length; index++) {
    const { host } = gates[index];
    let first = 0;
    while (first < index && (gates[first].host !== host || verdicts[first].allowed !== allowed)) first++;
    if (first === index && verdicts[index].allowed === allowed)
      host.count(allowed, verdicts[index].degraded === true);
  }
}
