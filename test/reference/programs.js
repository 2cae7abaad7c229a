// Random programs for the reference model. Their times are whole milliseconds and their amounts are round, so
// that every answer has one right value, and ties are common. `test/support/behaviour.js` tries awkward amounts.
import { seeded } from '../support/threads.js';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;

/** A program is played in seconds or in days. */
const PACES = [
  {
    buckets: [
      { per: 'second', rates: [1, 2, 3, 0.5, 7, 10] },
      { per: 250, rates: [1, 0.25, 2] },
      { per: 'minute', rates: [6, 30, 90, 600] },
    ],
    fixed: [{ per: 'second' }, { per: 250 }, { per: 2500 }, { per: 'minute' }],
    rolling: [{ per: 'second' }, { per: 333 }, { per: 5000 }],
    spans: [1, 7, 19, 20, 100, 250, 500, 1000, 1500, 3000, 10_000],
  },
  {
    buckets: [{ per: 'day', rates: [86.4, 172.8, 432] }],
    fixed: [
      { per: 'hour' },
      { per: 'day' },
      { per: 'month' },
      ...['Europe/London', 'America/Sao_Paulo', 'Australia/Lord_Howe', 'Asia/Kathmandu'].flatMap(
        (timeZone) => [
          { per: 'day', timeZone },
          { per: 'month', timeZone },
        ],
      ),
    ],
    rolling: [{ per: 'hour' }, { per: 'day' }],
    spans: [1, 60_000, HOUR / 4, HOUR, 5 * HOUR, DAY, 9 * DAY],
  },
];

/** Shortly before a leap day, a new year, and days on which clocks change, one of them at midnight. */
const STARTS = ['2024-02-27', '2023-12-31', '2024-03-30', '2023-10-28', '2018-11-03', '2019-02-16'];

const CAPACITIES = [1, 2, 3, 5, 10, 2.5, 40];
const COSTS = [1, 1, 1, 2, 3, 0.5, 0.1, 5, 12, 0, 'remaining'];

/** How often each verb is drawn. */
export const VERBS = {
  consume: 12,
  tryAcquire: 4,
  peek: 4,
  getAvailableTokens: 1,
  advance: 10,
  refund: 2,
  penalize: 2,
  pause: 2,
  block: 1,
  reset: 2,
  refill: 1,
  clear: 1,
  reconfigure: 2,
  changePlan: 4,
  reserve: 3,
  take: 3,
  undo: 4,
};

/** The program for a seed: the settings of three limiters, the plans of three own limits, and the steps. */
export function programOf(seed, { forms = ['bucket', 'bucket', 'fixed', 'rolling'], verbs = VERBS } = {}) {
  const random = seeded(Math.imul(seed, 0x9e3779b1) ^ (seed >> 3));
  const below = (count) => Math.floor(random() * count);
  const any = (choices) => choices[below(choices.length)];
  const pace = PACES[below(3) === 0 ? 1 : 0];
  const weighted = Object.entries(verbs).flatMap(([verb, weight]) => Array(weight).fill(verb));

  /** Three limits that differ only in their amounts. */
  function variants(form = any(forms)) {
    const { rates, ...shape } = any(form === 'bucket' ? pace.buckets : pace[form]);
    return Array.from({ length: 3 }, () => ({
      ...shape,
      ...(form === 'bucket'
        ? { capacity: any(CAPACITIES), rate: any(rates) }
        : { quota: any([0, ...CAPACITIES]), rolling: form === 'rolling' }),
      blockMs: 'block' in verbs && below(5) === 0 ? any([...pace.spans, Infinity]) : 0,
    }));
  }

  const pacer = variants('bucket').map(({ rate, per }) => ({ rate, per }));
  return {
    startMs: Date.parse(any(STARTS)) + below(DAY),
    limits: { table: variants(), single: variants(), pacer },
    plans: [variants(), variants(), variants()],
    steps: Array.from({ length: 10 + below(90) }, () => ({
      verb: any(weighted),
      // It chooses among whatever the verb needs a choice of.
      pick: below(5040),
      subject: below(60),
      key: any(['a', 'a', 'a', 7]),
      cost: any(COSTS),
      otherCost: any(COSTS),
      ms: any(pace.spans),
    })),
  };
}
