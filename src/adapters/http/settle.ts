// `refundWhen` and `resetWhen`: giving tokens back once the reply shows how a request went.
import { show } from '../../core/checks.js';
import type { Charge, Gate, Verdict } from '../../core/gate.js';
import { after, attempt, type MaybeAsync } from '../../core/maybe-async.js';
import { adjust, giveBack } from '../../waiting/verbs.js';
import { toError } from './errors.js';
import type { Framework } from './framework.js';
import { isKeyed } from './limits.js';
import type { Terms } from './settings.js';
import type { ReplyOptions } from './types.js';

export type Settler<Request, Reply> = (
  request: Request,
  reply: Reply,
  terms: Terms,
  charge: Charge,
  verdicts: Verdict[],
) => void;

function refillKey({ key, limiter }: Terms, { gates }: Charge): MaybeAsync<unknown> {
  // A limiter with no keys has the key '' too, and that must not pass for an account with an empty name.
  const isOwn = (gate: Gate): boolean =>
    `${gate.key}` === `${key}` && (key !== '' || gate.limitId !== '' || isKeyed(limiter));
  const own = gates.filter(isOwn);
  if (own.length === 0) {
    throw new TypeError(
      `resetWhen has nothing to refill: the limiter has no bucket for the key ${show(key)}`,
    );
  }
  return Promise.all(own.map((gate) => adjust(gate, 'refill', 0)));
}

/** Gives the function to call for each admitted request, or `undefined` if neither option is set. */
export function settler<Request, Reply>(
  framework: Framework<Request, Reply>,
  { refundWhen, resetWhen }: ReplyOptions<Request, Reply>,
): Settler<Request, Reply> | undefined {
  if (refundWhen === undefined && resetWhen === undefined) return undefined;
  return (request, reply, terms, charge, verdicts) => {
    const refund = (): unknown =>
      after(refundWhen?.(request, reply), (wanted) => wanted && giveBack(charge, verdicts));
    const reset = (): unknown =>
      after(resetWhen?.(request, reply), (wanted) => wanted && refillKey(terms, charge));
    framework.connection(request, reply).onFinished(() =>
      attempt(
        () => after(refund(), reset),
        (error) => framework.reportLate(toError(error), request, reply),
      ),
    );
  };
}
