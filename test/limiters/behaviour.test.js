import { LockedTokenBucket } from 'atomic-bucket';
import { describeBehaviour } from '../support/behaviour.js';
import { keyed, onManualClock, single } from '../support/buckets.js';

describeBehaviour('TokenBucket', single, { runs: 2000 });

describeBehaviour('a key', keyed);

describeBehaviour('LockedTokenBucket', (limit) => onManualClock(LockedTokenBucket, limit), {
  lacks: ['refund', 'penalize', 'pause', 'reserve', 'reconfigure'],
  runs: 2000,
});
