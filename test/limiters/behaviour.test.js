import { LockedTokenBucket } from 'atomic-bucket';
import { describeBehaviour } from '../support/behaviour.js';
import { keyed, onManualClock, single } from '../support/buckets.js';

describeBehaviour('TokenBucket', single, { runs: 2000 });

describeBehaviour('a key', keyed);

describeBehaviour(
  'a key under a limit of its own',
  (limit) => {
    const { table, advance } = keyed({ capacity: 1, rate: 1 });
    return { bucket: table.forKey('key', limit), advance };
  },
  {
    lacks: ['reconfigure'],
    // It counts in millionths, and works out its refill to 15 digits.
    precision: ({ capacity }) => ({ scale: 1e6, steps: 2n + BigInt(Math.ceil(capacity * 2e-8)) }),
  },
);

describeBehaviour('LockedTokenBucket', (limit) => onManualClock(LockedTokenBucket, limit), {
  lacks: ['refund', 'penalize', 'pause', 'reserve', 'reconfigure'],
  runs: 2000,
});
