import type { Outcome } from '../cases/provider.js';
import type { Workload } from '../cases/provider-mock.js';
import { isolate } from '../lib/isolate.js';
import { printTable, printTargets, type Target } from '../lib/report.js';

const WORKLOADS: Record<string, Workload> = {
  'Mixed prompts, replies of up to 4,000 tokens': { prompts: 'spread', replyTokens: 4000 },
  'Large prompts, replies of up to 4,000 tokens': { prompts: 'large', replyTokens: 4000 },
  'Mixed prompts, cost known beforehand': { prompts: 'spread', replyTokens: 0 },
  'Large prompts, cost known beforehand': { prompts: 'large', replyTokens: 0 },
};

const targets: Target[] = [];
for (const [title, workload] of Object.entries(WORKLOADS)) {
  const outcomes = isolate<Outcome[]>(new URL('../cases/provider.js', import.meta.url), workload);
  printTable(
    title,
    ['Client', '429s with a window of 60.25 s', 'Shortest window with none (s)', 'Quota used then (%)'],
    outcomes.map(({ client, refusedAtFirst, clean }) => [
      client,
      refusedAtFirst,
      clean ? `${clean.windowMs / 1000}` : 'above 90',
      clean ? (clean.quotaUsed * 100).toFixed(1) : '',
    ]),
  );
  const [ours, ...others] = outcomes;
  const peers = others.filter(({ client }) => !client.startsWith('atomic-bucket'));
  const best = Math.max(...peers.map(({ clean }) => clean?.quotaUsed ?? 0));
  targets.push(
    { name: `${title}: 429s`, value: ours.refusedAtFirst, unit: '', atMost: 0 },
    {
      name: `${title}: quota used, against the best peer`,
      value: (ours.clean?.quotaUsed ?? 0) / best,
      atLeast: 1,
    },
  );
}
const [few, many] = [10_000, 100_000].map((calls) =>
  isolate<number>(new URL('../cases/provider-aborts.js', import.meta.url), calls),
);
printTable(
  'Aborting calls that wait for a place (ns a call)',
  ['Ten lines of 10,000', 'One of 100,000'],
  [[few, many]],
);
targets.push({ name: 'An abort among 100,000 calls, against 10,000', value: many / few, atMost: 2 });
printTargets("A provider's quota: targets", targets);
