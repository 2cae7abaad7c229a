// Scenarios drawn from a seed, for the races that nobody thought to write down.
import { LINE, OWN_BUCKET } from '../../../assembly/contract.ts';
import { randomFrom } from '../scheduler/random.js';
import {
  block,
  bucket,
  fillGroup,
  fixed,
  giveUpTurn,
  holdTurn,
  key,
  ownBucket,
  pause,
  penalize,
  refund,
  reset,
  rolling,
  take,
  takeAsWaiter,
  takeInBatch,
  tick,
} from './calls.js';

/** A few keys in a full group, with little or no memory to spare, and any calls on them. */
export function randomScenario(seed) {
  const random = randomFrom(seed);
  const oneOf = (...choices) => choices[Math.floor(random() * choices.length)];
  const several = (count, make) => Array.from({ length: count }, make);

  const limit = oneOf(bucket(2), bucket(2), fixed(2, 2), rolling(2, 2));
  const gates = [1, 2, 3].map((number) =>
    key(number, oneOf(undefined, undefined, ownBucket(2), fixed(2, 2), rolling(3, 3))),
  );

  function anyCall(waited) {
    const gate = oneOf(...gates);
    const { form } = gate.own ?? limit;
    const choices = [
      take(gate),
      take(gate),
      take(gate),
      take(gate, 2),
      refund(gate, 1),
      block(key(gate.key), 2),
    ];
    choices.push(holdTurn(gate, waited, 1), takeAsWaiter(gate, waited), giveUpTurn(gate));
    if (gate.own === undefined) choices.push(reset(gate), takeInBatch(gate), pause(gate, 1));
    if (form === LINE || form === OWN_BUCKET) choices.push(penalize(gate, 1));
    return oneOf(...choices);
  }

  const stored = gates.slice(oneOf(0, 1, 2));
  return {
    limit,
    groups: oneOf(1, 1, 2, 3),
    recordChunks: limit.form === LINE ? oneOf(1, 2, 8) : oneOf(5, 8),
    before: [
      ...stored.map((gate) => take(gate, oneOf(1, 2))),
      ...fillGroup(stored.length, (gate) => take(gate, 2)),
      ...several(oneOf(0, 1, 2), () => tick),
    ],
    threads: several(oneOf(2, 3), (_, thread) => several(oneOf(1, 2), () => anyCall(10 * (thread + 1)))),
    ticks: oneOf(0, 1, 2),
    watch: gates,
    ticksAfter: 1,
  };
}
