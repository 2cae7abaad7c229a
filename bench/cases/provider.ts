// One client sends a batch of jobs to a strict provider, in simulated time.
import { allOf, TokenBucket } from 'atomic-bucket';
import { limitCalls } from 'atomic-bucket/calls';
import Bottleneck from 'bottleneck';
import pThrottle from 'p-throttle';
import { caseInput, caseResult } from '../lib/isolate.js';
import { JITTER_MS, type Job, MINUTE_MS, makeJobs, Provider, QUOTA, type Workload } from './provider-mock.js';
import { runToEnd, simulateTime } from './provider-time.js';

type Send = (job: Job) => Promise<Response>;

const JOBS = 300;
const SEEDS = [1, 2, 3];
/** The first covers the jitter alone. A client that still gets a 429 is given the next. */
const WINDOWS_MS = [
  MINUTE_MS + JITTER_MS,
  61_000,
  62_000,
  63_000,
  65_000,
  67_500,
  70_000,
  75_000,
  80_000,
  90_000,
];

function tokensUsed(reply: Response): number {
  return Number(reply.headers.get('x-tokens-used'));
}

function rollingQuotas(per: number): [TokenBucket, TokenBucket] {
  const rolling = (quota: number): TokenBucket => new TokenBucket({ quota, per, rolling: true });
  return [rolling(QUOTA.requests), rolling(QUOTA.tokens)];
}

function limited(send: Send, quotas: TokenBucket[], trueCost?: (reply: Response) => number[]): Send {
  const cost = (job: Job): number[] => [1, job.estimate];
  return limitCalls(send, { limiter: allOf(...quotas), cost, trueCost, concurrency: QUOTA.concurrency });
}

/** p-throttle has no limit on concurrency. This does what p-limit would. */
function fewAtOnce(send: Send): Send {
  const waiting: (() => void)[] = [];
  let free = QUOTA.concurrency;
  return async (job) => {
    if (free > 0) free--;
    else await new Promise<void>((resolve) => waiting.push(resolve));
    const reply = await send(job);
    if (waiting.length === 0) free++;
    else waiting.shift()?.();
    return reply;
  };
}

function throttled(send: Send, interval: number): Send {
  const requests = pThrottle({ limit: QUOTA.requests, interval, strict: true });
  const tokens = pThrottle({
    limit: QUOTA.tokens,
    interval,
    strict: true,
    weight: (job: Job) => job.estimate,
  });
  return requests(tokens(send));
}

const CLIENTS = {
  'atomic-bucket': (send, windowMs) =>
    limited(send, rollingQuotas(windowMs), (reply) => [1, tokensUsed(reply)]),
  'atomic-bucket, with `refund` for `trueCost`': (send, windowMs) => {
    const quotas = rollingQuotas(windowMs);
    return limited(async (job) => {
      const reply = await send(job);
      quotas[1].refund(job.estimate - tokensUsed(reply));
      return reply;
    }, quotas);
  },
  'p-throttle, inside the concurrency limit': (send, windowMs) => fewAtOnce(throttled(send, windowMs)),
  'p-throttle, outside it': (send, windowMs) => throttled(fewAtOnce(send), windowMs),
  // This shows how much of its result comes from letting light calls pass heavy ones.
  'p-throttle, kept in order': (send, windowMs) => {
    const turn = throttled(async () => new Response(), windowMs);
    let last: Promise<unknown> = Promise.resolve();
    return fewAtOnce((job) => {
      last = last.then(() => turn(job));
      return last.then(() => send(job));
    });
  },
  // A job's weight also counts against `maxConcurrent`, so the tokens need a limiter of their own.
  Bottleneck: (send, windowMs) => {
    const reservoir = (amount: number): Bottleneck.ConstructorOptions => ({
      reservoir: amount,
      reservoirRefreshAmount: amount,
      reservoirRefreshInterval: Math.ceil(windowMs / 250) * 250,
    });
    const requests = new Bottleneck({ ...reservoir(QUOTA.requests), maxConcurrent: QUOTA.concurrency });
    const tokens = new Bottleneck(reservoir(QUOTA.tokens));
    return (job) =>
      requests.schedule(async () => {
        const reply = await tokens.schedule({ weight: job.estimate }, send, job);
        if (reply.ok) await tokens.incrementReservoir(job.estimate - tokensUsed(reply));
        return reply;
      });
  },
} satisfies Record<string, (send: Send, windowMs: number) => Send>;

export interface Outcome {
  client: keyof typeof CLIENTS;
  /** The 429s under the shortest window, over all seeds. */
  refusedAtFirst: number;
  /** The shortest window that gave no 429, and the mean share of the quota that it used. */
  clean?: { windowMs: number; quotaUsed: number };
}

async function measure(client: Outcome['client'], workload: Workload): Promise<Outcome> {
  let refusedAtFirst = 0;
  for (const windowMs of WINDOWS_MS) {
    const providers = SEEDS.map(() => new Provider());
    for (const [index, provider] of providers.entries()) {
      const send = CLIENTS[client]((job) => provider.serve(job), windowMs);
      await runToEnd(Promise.all(makeJobs(workload, JOBS, SEEDS[index]).map((job) => send(job))));
      if (provider.refused > 0 && refusedAtFirst > 0) break;
    }
    const refused = providers.reduce((sum, provider) => sum + provider.refused, 0);
    refusedAtFirst ||= refused;
    if (refused > 0) continue;
    const quotaUsed = providers.reduce((sum, provider) => sum + provider.quotaUsed, 0) / providers.length;
    return { client, refusedAtFirst, clean: { windowMs, quotaUsed } };
  }
  return { client, refusedAtFirst };
}

simulateTime();
const outcomes: Outcome[] = [];
for (const client of Object.keys(CLIENTS) as Outcome['client'][])
  outcomes.push(await measure(client, caseInput()));
caseResult(outcomes);
