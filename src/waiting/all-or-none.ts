// Charging several gates so that all pay or none does.
import type { Attempt, Charge, Gate, RemoteStore, Verdict } from '../core/gate.js';
import {
  FITS,
  LOOK_BEFORE_TAKE,
  PEEK,
  PEEK_AND_BLOCK,
  PEEK_BRIEFLY,
  TAKE_GENTLY,
  TAKE_GENTLY_AND_BRIEFLY,
} from '../core/gate.js';
import type { MaybeAsync } from '../core/maybe-async.js';

export function allAllowed(verdicts: readonly Verdict[]): boolean {
  for (let index = 0; index < verdicts.length; index++) if (!verdicts[index].allowed) return false;
  return true;
}

export function isRemote(gates: readonly Gate[]): boolean {
  for (let index = 0; index < gates.length; index++) if (gates[index].host.store !== undefined) return true;
  return false;
}

/** Mends a lost race. A store that is away keeps the tokens and reports the outage itself. */
export function undoAll(verdicts: readonly Verdict[]): Promise<unknown> {
  return Promise.allSettled(verdicts.toReversed().map((verdict) => verdict.undo()));
}

/** The verdict of a gate whose take was undone. */
function asUndone(verdict: Verdict, cost: number): Verdict {
  const { remaining, resetAfterMs, moreAfterMs, degraded } = verdict;
  return { ...FITS, remaining: remaining + Math.floor(cost), resetAfterMs, moreAfterMs, degraded };
}

function peekingFor({ takes, blocks, claim }: Attempt): Attempt {
  if (claim !== undefined) return { takes: false, blocks: false, claim, precedesTake: takes };
  return takes || blocks ? LOOK_BEFORE_TAKE : PEEK;
}

/** A key that is blocked starts no second block, so the longest block goes first. All refusals then report it. */
function startBlocks({ gates, costs }: Charge, verdicts: Verdict[]): void {
  const blockMsAt = (index: number): number =>
    verdicts[index].reason === 'short' ? gates[index].rule().blockMs : 0;
  if (!verdicts.some((_, index) => blockMsAt(index) > 0)) return;
  const refusing = [...verdicts.keys()].filter((index) => !verdicts[index].allowed);
  for (const index of refusing.sort((one, other) => Math.sign(blockMsAt(other) - blockMsAt(one)) || 0)) {
    const verdict = gates[index].decide(costs[index], PEEK_AND_BLOCK) as Verdict;
    if (!verdict.allowed) verdicts[index] = verdict;
  }
}

/** Takes from one gate after another, and undoes them all if one refuses or throws. Returns how many paid. */
function takeEach({ gates, costs }: Charge, attempt: Attempt, verdicts: Verdict[]): number {
  let paid = 0;
  try {
    for (; paid < gates.length; paid++) {
      verdicts[paid] = gates[paid].decide(costs[paid], attempt) as Verdict;
      if (!verdicts[paid].allowed) break;
    }
  } finally {
    for (let index = paid === gates.length ? -1 : paid - 1; index >= 0; index--) verdicts[index].undo();
  }
  return paid;
}

/** Looking before taking leaves an undo only to a race. The first gate needs no look: nothing is taken before it. */
function decideInMemory(charge: Charge, attempt: Attempt): Verdict[] {
  const { gates, costs } = charge;
  if (gates.length === 1) return [gates[0].decide(costs[0], attempt) as Verdict];
  const peeking = peekingFor(attempt);
  const looking = attempt.claim === undefined ? PEEK_BRIEFLY : peeking;
  // Blocks start only once all have answered, so that a member which has the tokens says so.
  const taking = attempt.blocks ? (attempt.isBrief ? TAKE_GENTLY_AND_BRIEFLY : TAKE_GENTLY) : attempt;
  const verdicts = new Array<Verdict>(gates.length);
  for (;;) {
    let mayTake = attempt.takes;
    for (let index = 1; mayTake && index < gates.length; index++) {
      mayTake = (gates[index].decide(costs[index], looking) as Verdict).allowed;
    }
    const refuser = mayTake ? takeEach(charge, taking, verdicts) : -1;
    if (refuser === gates.length) return verdicts;
    for (let index = 0; index < gates.length; index++) {
      if (index !== refuser) verdicts[index] = gates[index].decide(costs[index], peeking) as Verdict;
    }
    // The tokens that a look missed may have come since. Then there is no refusal to report, so it tries again.
    if (attempt.takes && allAllowed(verdicts)) continue;
    if (attempt.blocks) startBlocks(charge, verdicts);
    return verdicts;
  }
}

/** The gates of a charge that are kept in one place. */
interface Part extends Charge {
  readonly store: RemoteStore | undefined;
  /** Where each gate is in the whole charge. */
  readonly positions: number[];
  readonly gates: Gate[];
  readonly costs: number[];
}

/** The first part is that in memory, which may be empty. */
function splitByPlace({ gates, costs }: Charge): Part[] {
  const parts: Part[] = [{ store: undefined, positions: [], gates: [], costs: [] }];
  for (const [position, gate] of gates.entries()) {
    const { store } = gate.host;
    if (!parts.some((part) => part.store === store))
      parts.push({ store, positions: [], gates: [], costs: [] });
    const part = parts.find((each) => each.store === store) as Part;
    part.positions.push(position);
    part.gates.push(gate);
    part.costs.push(costs[position]);
  }
  return parts;
}

/** A charge whose gates are in several places, and their verdicts so far. */
class SpreadCharge {
  readonly verdicts: Verdict[];
  readonly memory: Part;
  readonly remote: Part[];
  readonly #taken: Part[] = [];

  constructor(charge: Charge) {
    // A waiter does not ask a store once a gate in memory has refused.
    this.verdicts = charge.gates.map(() => FITS);
    [this.memory, ...this.remote] = splitByPlace(charge);
  }

  askMemory(attempt: Attempt): boolean {
    return this.#note(this.memory, attempt, decideInMemory(this.memory, attempt));
  }

  /** Asks all the stores at once. If one fails, the others' takes are undone before the error is thrown. */
  async askStores(attempt: Attempt): Promise<boolean> {
    const outcomes = await Promise.allSettled(
      this.remote.map(async (part) => {
        const needs = attempt.claim?.needs;
        const claim = attempt.claim && {
          ...attempt.claim,
          needs: needs && part.positions.map((at) => needs[at]),
        };
        const store = part.store as RemoteStore;
        this.#note(part, attempt, await store.decide(part.gates, part.costs, { ...attempt, claim }));
      }),
    );
    const failure = outcomes.find((outcome) => outcome.status === 'rejected');
    if (failure === undefined) return allAllowed(this.verdicts);
    await this.undo();
    throw failure.reason;
  }

  async undo(): Promise<void> {
    const { verdicts } = this;
    const undone = undoAll(this.#taken.flatMap(({ positions }) => positions.map((at) => verdicts[at])));
    for (const { positions, costs } of this.#taken.splice(0)) {
      for (const [index, at] of positions.entries()) verdicts[at] = asUndone(verdicts[at], costs[index]);
    }
    await undone;
  }

  #note(part: Part, attempt: Attempt, verdicts: Verdict[]): boolean {
    for (const [index, at] of part.positions.entries()) this.verdicts[at] = verdicts[index];
    const allowed = allAllowed(verdicts);
    if (allowed && attempt.takes) this.#taken.push(part);
    return allowed;
  }
}

/** Memory is taken last, so that a flood of calls that a store refuses holds none of its tokens. */
async function decideSpread(spread: SpreadCharge, attempt: Attempt): Promise<Verdict[]> {
  const looking = attempt.blocks ? PEEK_AND_BLOCK : PEEK;
  const mayTake = spread.askMemory(looking) && attempt.takes;
  if (!mayTake || spread.remote.length > 1) {
    if (!(await spread.askStores(looking)) || !mayTake) return spread.verdicts;
  }
  let paid = false;
  try {
    paid = (await spread.askStores(attempt)) && spread.askMemory(attempt);
  } finally {
    if (!paid) await spread.undo();
  }
  return spread.verdicts;
}

/**
 * A waiter takes from memory first, so that no more waiters go to a store than memory has tokens for.
 * If a store refuses, the waiter's round undoes the rest: only undoing the latest take first gives all back.
 */
function decideSpreadForWaiter(spread: SpreadCharge, attempt: Attempt): MaybeAsync<Verdict[]> {
  return spread.askMemory(attempt) ? spread.askStores(attempt).then(() => spread.verdicts) : spread.verdicts;
}

/**
 * Each gate's verdict. Nothing is counted. Tokens were taken only if `attempt.takes` and all allow, except
 * that a waiter who is refused by promise must undo its verdicts.
 */
export function allOrNone(charge: Charge, attempt: Attempt): MaybeAsync<Verdict[]> {
  const { gates, costs } = charge;
  if (!isRemote(gates)) return decideInMemory(charge, attempt);
  const { store } = gates[0].host;
  if (gates.every(({ host }) => host.store === store))
    return (store as RemoteStore).decide(gates, costs, attempt);
  return (attempt.claim === undefined ? decideSpread : decideSpreadForWaiter)(
    new SpreadCharge(charge),
    attempt,
  );
}
