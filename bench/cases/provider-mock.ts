// A strict provider, and the work that is sent to it. The tests use them too.

export const QUOTA = { requests: 60, tokens: 90_000, concurrency: 5 };
export const MINUTE_MS = 60_000;
/** The most time that a request takes to reach the provider. */
export const JITTER_MS = 250;

export interface Job {
  /** What the client knows beforehand: the prompt, and the longest reply that it allows. */
  readonly estimate: number;
  /** What the provider counts. */
  readonly tokens: number;
  readonly travelMs: number;
  readonly workMs: number;
}

export interface Workload {
  /** `spread` has as many prompts of 100 to 1,000 tokens as of 3,000 to 30,000. `large` is uniform. */
  readonly prompts: 'spread' | 'large';
  /** The longest reply. At 0 the cost is known beforehand. */
  readonly replyTokens: number;
}

export function makeJobs({ prompts, replyTokens }: Workload, count: number, seed: number): Job[] {
  let state = seed * 7919;
  const random = (): number => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
  return Array.from({ length: count }, () => {
    const prompt = Math.round(prompts === 'spread' ? 100 * 300 ** random() : 100 + 29_900 * random());
    return {
      estimate: prompt + replyTokens,
      tokens: prompt + Math.round(replyTokens * random()),
      travelMs: Math.round(JITTER_MS * random()),
      workMs: Math.round(500 + 3500 * random()),
    };
  });
}

function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Counts each request as it arrives, over exactly the last minute, and refuses any that would pass a quota. */
export class Provider {
  refused = 0;
  #tokens = 0;
  #running = 0;
  readonly #served: { at: number; tokens: number }[] = [];

  /** The tokens served, as a share of the quota for the time from the first request to a minute after the last. */
  get quotaUsed(): number {
    const spanMs = this.#served[this.#served.length - 1].at - this.#served[0].at + MINUTE_MS;
    return this.#tokens / ((QUOTA.tokens * spanMs) / MINUTE_MS);
  }

  async serve({ tokens, travelMs, workMs }: Job): Promise<Response> {
    await sleep(travelMs);
    const at = Date.now();
    const recent = this.#served.filter((request) => request.at > at - MINUTE_MS);
    const isOver =
      this.#running >= QUOTA.concurrency ||
      recent.length >= QUOTA.requests ||
      recent.reduce((sum, request) => sum + request.tokens, tokens) > QUOTA.tokens;
    if (isOver) {
      this.refused++;
      return new Response(null, { status: 429, headers: { 'retry-after': '1' } });
    }
    this.#served.push({ at, tokens });
    this.#tokens += tokens;
    this.#running++;
    await sleep(workMs);
    this.#running--;
    return new Response(null, { headers: { 'x-tokens-used': `${tokens}` } });
  }
}
