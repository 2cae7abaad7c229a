// Taking from several limiters, all or nothing: check every one, then take, and undo it all on a lost race.
import type { Decision } from '../core/types.js';
import type { Member } from './member.js';

export function allAllowed(decisions: readonly Decision[]): boolean {
  for (const decision of decisions) if (!decision.allowed) return false;
  return true;
}

/** The least remaining and the longest times. */
export function combine(decisions: readonly Decision[]): Decision {
  const joint: Decision = { allowed: true, remaining: Infinity, retryAfterMs: 0, resetAfterMs: 0 };
  for (const { allowed, remaining, retryAfterMs, resetAfterMs, degraded } of decisions) {
    joint.allowed &&= allowed;
    joint.remaining = Math.min(joint.remaining, remaining);
    joint.retryAfterMs = Math.max(joint.retryAfterMs, retryAfterMs);
    joint.resetAfterMs = Math.max(joint.resetAfterMs, resetAfterMs);
    if (degraded) joint.degraded = true;
  }
  return joint;
}

type Take = (member: Member, cost: number, index: number) => boolean;

/** Applies `take` to each member in memory, and undoes them all if one refuses or throws. */
function takeEach(members: readonly Member[], costs: readonly number[], take: Take): boolean {
  let taken = 0;
  try {
    while (
      taken < members.length &&
      (members[taken].word === undefined || take(members[taken], costs[taken], taken))
    )
      taken++;
    return taken === members.length;
  } finally {
    for (let index = 0; taken < members.length && index < taken; index++) {
      if (members[index].word !== undefined) members[index].undo(costs[index]);
    }
  }
}

const tryTake: Take = (member, cost) => member.tryTake(cost);

/** `takeNow` for a caller that needs no detail. */
export function tryTakeNow(
  members: readonly Member[],
  costs: readonly number[],
  countDenial: boolean,
): boolean {
  let allFit = true;
  for (let index = 0; index < members.length; index++) {
    if (!members[index].fits(costs[index], countDenial)) allFit = false;
  }
  return allFit && takeEach(members, costs, tryTake);
}

/** Takes from the members in memory. On a refusal it undoes them, and puts that refusal among the `checks`. */
function takeLocal(members: readonly Member[], costs: readonly number[], checks: Decision[]): Decision[] {
  const taken = checks.slice();
  const tookAll = takeEach(members, costs, (member, cost, index) => {
    taken[index] = member.take(cost) as Decision;
    if (!taken[index].allowed) checks[index] = taken[index];
    return taken[index].allowed;
  });
  return tookAll ? taken : checks;
}

/** Each member's decision. Tokens were taken if all are allowed, and none otherwise. */
export function takeNow(
  members: readonly Member[],
  costs: readonly number[],
  countDenial: boolean,
): Decision[] {
  const checks = members.map((member, index) => member.probe(costs[index], countDenial) as Decision);
  return allAllowed(checks) ? takeLocal(members, costs, checks) : checks;
}

/** As `takeNow`, where some members answer by promise. */
export async function takeSoon(
  members: readonly Member[],
  costs: readonly number[],
  countDenial: boolean,
): Promise<Decision[]> {
  const checks = await Promise.all(members.map((member, index) => member.probe(costs[index], countDenial)));
  if (!allAllowed(checks)) return checks;
  const local = takeLocal(members, costs, checks);
  if (!allAllowed(local)) return local;
  const takes = await Promise.allSettled(
    members.map((member, index) => (member.word === undefined ? member.take(costs[index]) : local[index])),
  );
  const won = takes.map((take) => take.status === 'fulfilled' && take.value.allowed);
  const lost = won.includes(false);
  if (lost) await Promise.all(members.map((member, index) => won[index] && member.undo(costs[index])));
  return takes.map((take, index) => {
    if (take.status === 'rejected') throw take.reason;
    return won[index] && lost ? checks[index] : take.value;
  });
}
