import { isolate } from '../lib/isolate.js';
import { runParts } from '../lib/parts.js';
import { printTable, printTargets } from '../lib/report.js';
import { inRounds } from '../lib/rounds.js';

const FORMATS = ['esm', 'cjs'] as const;

function calls(): void {
  const ways = [
    { format: 'esm', inFile: false },
    { format: 'cjs', inFile: false },
    { format: 'esm', inFile: true },
  ];
  const [esm, ...others] = ways.map((way) =>
    isolate<Record<string, number>>(new URL('../cases/methods.js', import.meta.url), way),
  );
  printTable(
    'Every method, with many limiters in use, slowest first (ns a call)',
    ['Call', 'ESM', 'CJS', 'In a file'],
    Object.keys(esm)
      .sort((one, other) => esm[other] - esm[one])
      .map((name) => [name, esm[name], ...others.map((times) => times[name])]),
  );
}

function startup(): void {
  const file = new URL('../cases/startup.js', import.meta.url);
  const times = FORMATS.map((format) => ({
    format: format.toUpperCase(),
    ...inRounds(['atomic-bucket', 'limiter'], 21, (name) => isolate(file, { name, format })),
  }));
  printTable(
    'Start-up (ms)',
    ['Format', 'Import and first bucket', 'Import of limiter'],
    times.map((ms) => [ms.format, ms['atomic-bucket'], ms.limiter]),
  );
  printTargets(
    'Start-up: targets',
    times.map((ms) => ({
      name: `Against limiter, ${ms.format}`,
      value: ms['atomic-bucket'] / ms.limiter,
      atMost: 2,
    })),
  );
}

await runParts({ calls, startup });
