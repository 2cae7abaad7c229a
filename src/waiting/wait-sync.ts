// Waiting by blocking the thread. It takes turns with other threads as a queue of one.
import { checkWaitOptions } from '../core/checks.js';
import { type Gate, type Host, TAKE_GENTLY, type Verdict } from '../core/gate.js';
import type { TimeoutOptions } from '../core/types.js';
import { type Forecast, forecast } from './forecast.js';
import { LimiterQueues } from './limiter-queues.js';
import { TOLERANCE_MS } from './refusals.js';
import { napFor, Stint, waitAfter } from './stint.js';

export const TIMEOUT_ONLY = ['timeoutMs'];

/** Each limiter's last call that had to wait, so that a caller in a loop keeps its place and its lateness. */
const lastWaits = new WeakMap<Host, Pick<Gate, 'key' | 'limitId'> & { readonly stint: Stint }>();

function stintToResume({ host, key, limitId }: Gate): Stint | undefined {
  const last = lastWaits.get(host);
  if (last?.key !== key || last.limitId !== limitId) return undefined;
  last.stint.resume();
  if (last.stint.hasBeenRefused) return last.stint;
  lastWaits.delete(host);
  return undefined;
}

/**
 * This thread's other waiters count towards the timeout, but cannot start while it is blocked. Taking their
 * tokens first would start them all together afterwards, so this call goes before them.
 */
export function acquireSync(gate: Gate, cost: number, options: TimeoutOptions | undefined): boolean {
  const timeoutMs = checkWaitOptions(options, TIMEOUT_ONLY);
  const queue = LimiterQueues.find(gate);
  let stint = stintToResume(gate);
  let isGranted =
    queue === undefined && stint === undefined && (gate.decide(cost, TAKE_GENTLY) as Verdict).allowed;
  if (!isGranted) {
    const { waitMs } = forecast(gate, queue?.tokensAhead(0) ?? 0, cost) as Forecast;
    if (waitMs < Infinity && waitMs <= timeoutMs + TOLERANCE_MS) {
      if (stint === undefined) {
        stint = new Stint(gate.host.clock);
        lastWaits.set(gate.host, { key: gate.key, limitId: gate.limitId, stint });
      }
      isGranted = block(gate, cost, timeoutMs, stint);
      // The turn that was given up is the thread's, so its other waiters ask for it again.
      if (queue !== undefined) gate.host.queues?.wake(gate.key);
    }
  }
  gate.host.count(isGranted, false);
  return isGranted;
}

function block(gate: Gate, cost: number, timeoutMs: number, stint: Stint): boolean {
  const { clock } = stint;
  const deadline = clock.now() + timeoutMs;
  try {
    for (;;) {
      const now = clock.now();
      const claim = { waitedMs: stint.waitedMs(now), lateMs: stint.lateMs(now), needs: undefined };
      const verdict = gate.decide(cost, { takes: true, blocks: false, claim }) as Verdict;
      if (verdict.allowed) {
        stint.noteTake(gate, cost);
        return true;
      }
      if (verdict.waitMs === Infinity || now >= deadline) return false;
      const napMs = Math.min(napFor(waitAfter(verdict)), deadline - now);
      stint.noteRefusal(verdict, now);
      stint.holdTurn(gate, claim.waitedMs, napMs);
      clock.sleepSync(napMs);
    }
  } finally {
    stint.leaveTurn();
  }
}
