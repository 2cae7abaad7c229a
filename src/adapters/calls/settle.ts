import { CHARGE, type Charge, type Chargeable, type Verdict } from '../../core/gate.js';
import { after, gather, type MaybeAsync } from '../../core/maybe-async.js';
import type { Costs } from '../../core/types.js';
import { together } from '../../waiting/agenda.js';
import { adjust } from '../../waiting/verbs.js';

/**
 * Corrects a take to what the call truly cost. A shortfall is charged now. A surplus comes off the call's own
 * take, and not as a refund would: a rolling window refunds its oldest take, which was about to return anyway,
 * and a fixed window would credit the next window with the last one's surplus.
 */
function correct({ gates, costs }: Charge, verdicts: readonly Verdict[], truth: Charge): MaybeAsync<unknown> {
  let outcomes: MaybeAsync<unknown>[] = [];
  together(() => {
    outcomes = gates.map((gate, position) => {
      const surplus = costs[position] - truth.costs[position];
      if (surplus === 0) return undefined;
      if (surplus < 0) return adjust(gate, 'penalize', -surplus);
      const outcome = verdicts[position].undo(true, surplus);
      gate.host.queues?.wake(gate.key);
      return outcome;
    });
  });
  // A store that is away reports that itself. The caller has paid for its result, and must still get it.
  const all = gather(outcomes);
  return Array.isArray(all) ? undefined : Promise.allSettled([all]);
}

/** Corrects a take, given what `trueCost` returned. In memory it is done at once, unless that was a promise. */
export function settle(
  limiter: Chargeable,
  charge: Charge,
  verdicts: readonly Verdict[],
  trueCost: MaybeAsync<Costs | undefined>,
): MaybeAsync<unknown> {
  return after(trueCost, (cost) =>
    cost === undefined ? undefined : correct(charge, verdicts, chargeOf(limiter, cost)),
  );
}

function chargeOf(limiter: Chargeable, trueCost: Costs): Charge {
  try {
    return limiter[CHARGE](trueCost);
  } catch (cause) {
    throw new TypeError(`trueCost gave an invalid cost: ${(cause as Error).message}`, { cause });
  }
}
