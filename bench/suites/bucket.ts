import type { Contender } from '../cases/bucket.js';
import { isolate } from '../lib/isolate.js';
import type { Outcome } from '../lib/limits.js';
import { runParts } from '../lib/parts.js';
import { printTable, printTargets } from '../lib/report.js';
import { inRounds } from '../lib/rounds.js';

const CONTENDERS: Contender[] = ['tryAcquire', 'consume', 'LockedTokenBucket', 'limiter'];

function calls(): void {
  const file = new URL('../cases/bucket.js', import.meta.url);
  const time = (outcome: Outcome): Record<Contender, number> =>
    inRounds(CONTENDERS, 3, (name) => isolate(file, { name, outcome }));
  const times = { admitted: time('admitted'), denied: time('denied') };
  printTable(
    'One bucket, one thread (ns a call)',
    ['Call', 'Admitted', 'Denied'],
    CONTENDERS.map((name) => [name, times.admitted[name], times.denied[name]]),
  );
  printTargets(
    'One bucket: targets',
    Object.entries(times).map(([outcome, ns]) => ({
      name: `Speed against limiter, ${outcome}`,
      value: ns.limiter / ns.tryAcquire,
      atLeast: 2,
    })),
  );
}

await runParts({ calls });
