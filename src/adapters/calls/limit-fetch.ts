import { checkCallback, checkInteger } from '../../core/checks.js';
import { CHARGE, type Charge, type Verdict } from '../../core/gate.js';
import { RateLimitError } from '../../core/rate-limit-error.js';
import { together } from '../../waiting/agenda.js';
import { adjust } from '../../waiting/verbs.js';
import { alarmAt, watchAborts } from './admission.js';
import { abortedSignal, type Call, checkCallOptions, describeCall } from './call.js';
import { discard, Outgoing } from './outgoing.js';
import { pauseAfter } from './retry-after.js';
import { Scheduler } from './scheduler.js';
import { settle } from './settle.js';
import type { CallCounts, FetchArgs, LimitFetchOptions } from './types.js';

/** Pauses every gate, and says whether that will hold the charge back. A store that is away reports that itself. */
async function pause({ gates, costs }: Charge, ms: number): Promise<boolean> {
  let outcomes: unknown[] = [];
  together(() => {
    outcomes = gates.map((gate) => adjust(gate, 'pause', ms));
  });
  const results = await Promise.allSettled(outcomes);
  // A cost of 0 passes any pause.
  return results.some((result, at) => result.status === 'fulfilled' && result.value && costs[at] > 0);
}

/** What all the requests of one `limitFetch` have in common. */
interface Client {
  readonly options: LimitFetchOptions;
  readonly scheduler: Scheduler;
  readonly fetch: NonNullable<LimitFetchOptions['fetch']>;
  readonly retries: number;
}

/** One request, from its first attempt to its last reply. */
class Exchange {
  readonly #client: Client;
  readonly #args: FetchArgs;
  readonly #outgoing: Outgoing;
  readonly #call: Call;
  #attempts = 0;
  /** The replies that led to a retry. */
  #refusals = 0;
  /** The last reply, until it is let go. A refusal is kept if the retry may miss its deadline. */
  #keptReply: Response | undefined = undefined;

  constructor(client: Client, args: FetchArgs) {
    this.#client = client;
    this.#args = args;
    this.#outgoing = new Outgoing(args[0], args[1]);
    this.#call = describeCall(client.options, args, this.#outgoing.signal);
  }

  async run(): Promise<Response> {
    try {
      return await this.#client.scheduler.admit(this.#call, this.#attempt);
    } catch (error) {
      const retryWasRefused = this.#refusals === this.#attempts && error instanceof RateLimitError;
      if (retryWasRefused && this.#keptReply !== undefined) return this.#keptReply;
      this.#dropKeptReply();
      throw error;
    }
  }

  /** Runs while the request has a place, and either frees it or gives it up for a retry. */
  readonly #attempt = async (verdicts: Verdict[]): Promise<Response> => {
    const { options, scheduler, fetch, retries } = this.#client;
    const { charge } = this.#call;
    const isLast = this.#attempts++ >= retries || !this.#outgoing.canRepeat;
    let reply: Response;
    let settling: unknown;
    let willRetry = false;
    try {
      this.#dropKeptReply();
      reply = await fetch(...this.#outgoing.nextArguments(isLast));
      this.#keptReply = reply;
      const pauseMs = pauseAfter(reply, this.#refusals, scheduler.clock.wall());
      if (pauseMs !== undefined) willRetry = await this.#backOff(pauseMs, isLast);
      if (!willRetry)
        settling = settle(options.limiter, charge, verdicts, options.trueCost?.(reply, ...this.#args));
    } finally {
      if (!willRetry) scheduler.finish();
    }
    if (willRetry) return scheduler.readmit(this.#call, this.#attempt);
    await settling;
    return reply;
  };

  /** Pauses the limiter after a refusal, and says whether to send the request again. */
  async #backOff(pauseMs: number, isLast: boolean): Promise<boolean> {
    const { timeoutMs = Infinity } = this.#client.options;
    const endsAt = this.#client.scheduler.clock.now() + pauseMs;
    const isHeldBack = pauseMs === 0 || (await pause(this.#call.charge, pauseMs));
    if (isLast || pauseMs > timeoutMs) return false;
    this.#refusals++;
    if (timeoutMs === Infinity) this.#dropKeptReply();
    if (!isHeldBack) await this.#sleepUntil(endsAt);
    return true;
  }

  /** An abort only cuts the sleep short. The scheduler then rejects the request. */
  #sleepUntil(time: number): Promise<void> | undefined {
    if (abortedSignal(this.#call) !== undefined) return undefined;
    return new Promise((resolve) => {
      const wake = (): void => {
        cancel();
        unwatch();
        resolve();
      };
      const cancel = alarmAt(this.#client.scheduler.clock, time, wake);
      const unwatch = watchAborts(this.#call, wake);
    });
  }

  #dropKeptReply(): void {
    discard(this.#keptReply?.body);
    this.#keptReply = undefined;
  }
}

/**
 * A `fetch` whose requests wait for a place and for their tokens. When the server says to slow down, it pauses
 * the limiter and sends the request again.
 *
 * @example
 * const fetch = limitFetch({ limiter, concurrency: 5 });
 */
export function limitFetch(
  options: LimitFetchOptions,
): ((...args: FetchArgs) => Promise<Response>) & CallCounts {
  checkCallOptions(options, ['retries', 'fetch']);
  checkCallback('fetch', options.fetch);
  const { limiter, concurrency, timeoutMs, retries = 2, fetch = globalThis.fetch } = options;
  if (retries !== Infinity) checkInteger('retries', retries, 0, Number.MAX_SAFE_INTEGER);
  const scheduler = new Scheduler(limiter[CHARGE](1).gates, concurrency, timeoutMs);
  const client: Client = { options, scheduler, fetch, retries };
  return scheduler.lendCounts(async (...args: FetchArgs) => new Exchange(client, args).run());
}
