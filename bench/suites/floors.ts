import type { FloorCase } from '../cases/floors.js';
import { isolate } from '../lib/isolate.js';
import { runParts } from '../lib/parts.js';
import { figure, printTable, printTargets } from '../lib/report.js';

type Row = [call: string, against: string, name: FloorCase, keys: number, atMost: number];

function compare(title: string, rows: Row[], baseline?: string): void {
  const file = new URL('../cases/floors.js', import.meta.url);
  const times = rows.map(([, , name, keys]) =>
    isolate<{ subject: number; floor: number }>(file, { name, keys, baseline }),
  );
  const ratios = times.map(({ subject, floor }) => subject / floor);
  printTable(
    `${title} (ns a call)`,
    ['Call', 'Time', 'Beside', 'Time', 'Ratio'],
    rows.map(([call, against], index) => [
      call,
      times[index].subject,
      against,
      times[index].floor,
      `${figure(ratios[index])}×`,
    ]),
  );
  printTargets(
    `${title}: targets`,
    rows.map(([name, , , , atMost], index) => ({ name, value: ratios[index], atMost })),
  );
}

function floors(): void {
  compare('Against the floor', [
    ['One bucket, admitted', 'the clock', 'bucket', 1, 1.3],
    ['One bucket, refused', 'the clock', 'refusal', 1, 1.3],
    ['10,000 number keys', 'the clock', 'numbers', 1e4, 2],
    ['A million number keys', 'the clock and one miss', 'numbers', 1e6, 1.15],
    ['10 million number keys', 'the clock and one miss', 'numbers', 1e7, 1.3],
  ]);
}

function features(): void {
  compare('What a feature adds', [
    ['A kept `forKey` bucket among 10,000', 'one bucket', 'kept', 1e4, 1.8],
    ['`allOf(table.forKey(key), site).consume()`', '`table.consume(key)`', 'allOf', 1e4, 4],
    ['An own limit, 10,000 keys', 'a plain take', 'own', 1e4, 1.8],
    ['An own limit, a million keys', 'a plain take', 'own', 1e6, 1.8],
    ['A plan of two, 10,000 keys', 'a plain take', 'plan', 1e4, 3.5],
    ['A plan of two, a million keys', 'a plain take', 'plan', 1e6, 3.5],
  ]);
}

/** `BASELINE` names the folder of another built version of this package. */
function baseline(): void {
  if (process.env.BASELINE === undefined) return;
  const rows = (['tryAcquire', 'consume'] as const).map((name): Row => [name, 'the baseline', name, 1, 1.03]);
  compare('Against another version', rows, process.env.BASELINE);
}

await runParts({ floors, features, baseline });
