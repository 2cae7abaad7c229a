// Seeded random programs of waits, aborts, priorities and changes. Whatever happens, calls start within the
// bound and in order, and no waiter sleeps while its tokens are there.
import { allOf, TokenBucket } from 'atomic-bucket';
import { expect, test } from 'vitest';
import { otherCopy, seeded } from '../support/threads.js';
import { describeEachKind, follow, largestBurst } from './support/kinds.js';
import { fakeTime } from './support/time.js';

const CAPACITY = 4;
const RATE = 100;
const WINDOW_MS = (1000 * CAPACITY) / RATE;
const TICK_MS = 5;

function dice(seed) {
  const random = seeded(seed * 7919);
  const below = (count) => Math.floor(random() * count);
  return { below, oneOf: (values) => values[below(values.length)] };
}

/** Runs a program on one limiter, and checks it after every step. */
class Program {
  /** Those that have not ended, in order of arrival. */
  waiters = [];
  /** Each call's time, cost, and the tokens that the limit had been given by then. */
  calls = [];
  made = 0;
  rate = RATE;
  stoppedUntil = 0;
  /** Raised when a change gives tokens that the bound does not count. */
  era = 0;
  faults = [];

  constructor(subject, kind, seed) {
    Object.assign(this, { subject, kind }, dice(seed));
  }

  get first() {
    return this.waiters.reduce(
      (best, each) => (each.priority > best.priority ? each : best),
      this.waiters[0],
    );
  }

  noteCall(cost) {
    const time = this.subject.now();
    if (time < this.stoppedUntil) this.faults.push(`a call started at ${time}, in a pause or a block`);
    this.calls.push({ time, cost, made: this.made, era: this.era });
  }

  wait() {
    const options = {
      priority: this.oneOf([0, 0, 0, 1, -1]),
      timeoutMs: this.oneOf([undefined, undefined, 33, 88]),
    };
    const cost = 1 + this.below(CAPACITY);
    const waiter = Object.assign(this.subject.wait(cost, options), options, { cost });
    const deadline = this.subject.now() + (options.timeoutMs ?? Infinity);
    this.waiters.push(waiter);
    waiter.ended.then((isGranted) => {
      if (this.subject.now() > deadline + TICK_MS) this.faults.push('a wait outlasted its deadline');
      if (isGranted && waiter !== this.first) this.faults.push('a waiter went out of turn');
      if (isGranted) this.noteCall(cost);
      this.waiters.splice(this.waiters.indexOf(waiter), 1);
    });
  }

  abort() {
    this.oneOf(this.waiters)?.abort();
  }

  async consume() {
    const cost = 1 + this.below(CAPACITY);
    const { allowed } = await this.oneOf([this.subject.limiter, this.subject.other]).consume(cost);
    if (allowed && this.waiters.length > 0) this.faults.push('consume went before a waiter');
    if (allowed) this.noteCall(cost);
  }

  async tick() {
    for (let ticks = 1 + this.below(4); ticks > 0; ticks--) {
      this.made += (this.rate * TICK_MS) / 1000;
      this.subject.advance(TICK_MS);
      await this.subject.settle();
    }
  }

  async change() {
    const { limiter, host, otherHost, now } = this.subject;
    const verb = this.oneOf(['pause', 'block', 'penalize', 'refund', 'reset', 'reconfigure']);
    if (verb === 'pause' || verb === 'block') {
      const ms = TICK_MS * (1 + this.below(8));
      this.stoppedUntil = Math.max(this.stoppedUntil, now() + ms);
      await limiter[verb](ms);
    } else if (verb === 'reconfigure') {
      if (this.kind.isOwn || this.isQuota) return;
      this.rate = this.oneOf([50, 100, 200]);
      host.reconfigure({ rate: this.rate });
      // Each instance brings its own limit to Redis, where a new rate starts with the key's next write.
      if (this.kind.isRemote) {
        otherHost.reconfigure({ rate: this.rate });
        await limiter.penalize(0);
      }
    } else {
      if (verb !== 'penalize') this.era++;
      if (verb === 'reset') this.stoppedUntil = 0;
      await limiter[verb]?.(1);
    }
  }

  get isQuota() {
    return this.kind.form === 'fixed' || this.kind.form === 'rolling';
  }

  async checkNoneSleepsInVain() {
    if (this.waiters.length === 0 || this.subject.now() <= this.stoppedUntil) return;
    const { remaining, resetAfterMs } = await this.subject.limiter.peek(0);
    // Timers of whole milliseconds may leave tokens that came in the last of them.
    const isDue = this.kind.form === 'pacer' ? resetAfterMs === 0 : remaining >= this.first.cost;
    if (!isDue) return;
    const { first } = this;
    this.made += this.rate / 1000;
    await this.subject.run(1);
    if (this.waiters.includes(first))
      this.faults.push(`a waiter slept at ${this.subject.now()} with its tokens there`);
  }

  checkBound() {
    for (const [index, last] of this.calls.entries()) {
      let taken = this.kind.form === 'pacer' ? -last.cost : 0;
      for (const call of this.calls.slice(0, index + 1).reverse()) {
        if (call.era !== last.era) break;
        taken += call.cost;
        if (taken > this.most(call, last) + 1e-6)
          this.faults.push(`${taken} from ${call.time} to ${last.time}`);
      }
    }
  }

  /** A call is seen to start at the end of its tick, so each span is taken as one tick longer. */
  most(first, last) {
    const windowOf = (time) => Math.floor(time / WINDOW_MS);
    if (this.kind.form === 'fixed')
      return CAPACITY * (1 + windowOf(last.time) - windowOf(first.time - 0.5 * TICK_MS));
    if (this.kind.form === 'rolling')
      return CAPACITY * Math.ceil((last.time - first.time + TICK_MS) / WINDOW_MS);
    return (this.kind.form === 'pacer' ? 0 : CAPACITY) + last.made - first.made + (200 * TICK_MS) / 1000;
  }

  async run(steps) {
    for (let step = 0; step < steps; step++) {
      await this[
        this.oneOf(['wait', 'wait', 'wait', 'abort', 'consume', 'tick', 'tick', 'tick', 'change'])
      ]();
      await this.subject.settle();
      await this.checkNoneSleepsInVain();
    }
    while (this.waiters.length > 0 && this.subject.now() < 20_000) await this.tick();
    this.checkBound();
  }
}

describeEachKind((make, kind) => {
  const seeds = Number(process.env.SEEDS ?? (kind.isRemote ? 1 : 8));

  test.each(Array.from({ length: seeds }, (_, seed) => seed))('program %s', async (seed) => {
    const program = new Program(await make({ capacity: CAPACITY, rate: RATE }), kind, seed);
    await program.run(kind.isRemote ? 100 : 200);
    expect({ faults: program.faults, left: program.waiters.length }).toEqual({ faults: [], left: 0 });
    expect(program.calls.length).toBeGreaterThan(5);
  });
});

test.each(Array.from({ length: Number(process.env.SEEDS ?? 40) }, (_, seed) => seed))(
  'loops on two threads, over random sets of four limits, keep every bound and starve nobody: %s',
  async (seed) => {
    const { below, oneOf } = dice(seed);
    const time = fakeTime();
    const rates = [0, 1, 2, 3].map(() => oneOf([50, 100, 400]));
    const buckets = rates.map((rate) => new TokenBucket({ capacity: CAPACITY, rate }));
    const threads = [
      { join: allOf, buckets },
      {
        join: otherCopy.allOf,
        buckets: buckets.map((bucket) => otherCopy.TokenBucket.attach(bucket.share())),
      },
    ];
    const { loop } = follow(time);
    const callers = Array.from({ length: 8 }, () => {
      const { join, buckets } = oneOf(threads);
      const needs = [...new Set([below(4), below(4), below(4)].slice(below(3)))];
      const cost = 1 + below(CAPACITY);
      return { needs, cost, starts: loop(cost, join(...needs.map((index) => buckets[index]))).starts };
    });
    await time.run(4000, 4);
    for (const { starts } of callers) expect(starts.at(-1)).toBeGreaterThan(2000);
    for (const [index, rate] of rates.entries()) {
      const starts = callers
        .filter(({ needs }) => needs.includes(index))
        .flatMap(({ starts, cost }) => starts.map((ms) => [ms, cost]))
        .sort(([one], [other]) => one - other);
      expect(largestBurst(starts, rate)).toBeLessThanOrEqual(CAPACITY + (rate * (20 + 4)) / 1000);
    }
  },
);
