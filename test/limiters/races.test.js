// Races played out exactly: the other build of the package acts as a second thread while this one reads the clock.
import { allOf, KeyedTokenBucket, TokenBucket } from 'atomic-bucket';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { otherCopy } from '../support/threads.js';

afterEach(() => vi.restoreAllMocks());

/** `stall(action)` runs the action inside the next reading of the clock, after the time has been taken. */
function scripted(Kind, limit) {
  const clock = { ms: 0, pending: undefined };
  vi.spyOn(process.hrtime, 'bigint').mockImplementation(() => {
    const { ms, pending } = clock;
    clock.pending = undefined;
    pending?.();
    return BigInt(ms) * 1_000_000n;
  });
  const mine = new Kind(limit);
  const stall = (action) => {
    clock.pending = action;
  };
  return { mine, theirs: otherCopy[Kind.name].attach(mine.share()), clock, stall };
}

describe.each([
  [TokenBucket, (bucket) => bucket],
  [KeyedTokenBucket, (table) => table.forKey('key')],
])('%o', (Kind, bucketOf) => {
  test('times out of order mint nothing', () => {
    const { mine, clock } = scripted(Kind, { capacity: 1, rate: 1 });
    const answers = [10, 9, 10, 9, 10, 11].map((seconds) => {
      clock.ms = seconds * 1000;
      return bucketOf(mine).tryAcquire();
    });
    expect(answers).toEqual([true, false, false, false, false, true]);
  });

  test('a stalled thread is not denied by a word that is newer than its time', () => {
    const { mine, theirs, clock, stall } = scripted(Kind, { capacity: 5, rate: 1 });
    stall(() => {
      clock.ms = 60_000;
      bucketOf(theirs).tryAcquire();
    });
    expect(bucketOf(mine).tryAcquire()).toBe(true);
    expect(bucketOf(mine).getAvailableTokens()).toBe(3);
  });

  test('a take that a reset overtakes is still charged', () => {
    const { mine, theirs, clock, stall } = scripted(Kind, { capacity: 5, rate: 1 });
    stall(() => {
      clock.ms = 60_000;
      bucketOf(theirs).tryAcquire();
      bucketOf(theirs).reset();
    });
    expect([bucketOf(mine).tryAcquire(), bucketOf(mine).getAvailableTokens()]).toEqual([true, 4]);
  });

  test('a stalled thread does not take under a capacity that has been lowered', () => {
    const { mine, theirs, stall } = scripted(Kind, { capacity: 100, rate: 1 });
    stall(() => theirs.reconfigure({ capacity: 1 }));
    expect(bucketOf(mine).tryAcquire(100)).toBe(false);
  });

  test('a stalled change of rate starts from when it lands', () => {
    const { mine, theirs, clock, stall } = scripted(Kind, { capacity: 10, rate: 10 });
    bucketOf(mine).tryAcquire(10);
    stall(() => {
      clock.ms = 1000;
      bucketOf(theirs).tryAcquire(10);
    });
    mine.reconfigure({ rate: 1 });
    expect(bucketOf(mine).consume().retryAfterMs).toBe(1000);
  });
});

test('two threads that add one key share its bucket', () => {
  const { mine, theirs, stall } = scripted(KeyedTokenBucket, { capacity: 1, rate: 1 });
  stall(() => theirs.tryAcquire('new'));
  expect(mine.tryAcquire('new')).toBe(false);
  expect(mine.stats()).toMatchObject({ allowed: 1, denied: 1, keys: 1 });
});

test('a take that a split overtakes is charged where the key has gone', () => {
  for (let round = 0; round < 100; round++) {
    const { mine, theirs, stall } = scripted(KeyedTokenBucket, { capacity: 3, rate: 1, maxKeys: 1000 });
    mine.tryAcquire('key');
    // These overflow the first group once. In one round of four the key moves and its old slot stays as it was.
    stall(() => theirs.tryAcquireMany(Array.from({ length: 15 }, (_, index) => index)));
    expect([mine.tryAcquire('key'), theirs.getAvailableTokens('key')]).toEqual([true, 1]);
  }
});

test('a batch does not deny with a time older than the word', () => {
  const { mine, theirs, clock, stall } = scripted(KeyedTokenBucket, { capacity: 5, rate: 1 });
  mine.tryAcquire(7);
  stall(() => {
    clock.ms = 60_000;
    theirs.tryAcquire(7);
  });
  expect([...mine.tryAcquireMany([7])]).toEqual([1]);
});

test.each(['tryAcquire', 'consume'])('an allOf that loses a race in %s leaves no member charged', (verb) => {
  const { mine, theirs, stall } = scripted(TokenBucket, { capacity: 1, rate: 1 });
  const first = new TokenBucket(5, 1);
  // The first reading of the clock checks the second member. The next takes from the first, and then the second.
  let heldMeanwhile;
  const firstElsewhere = otherCopy.TokenBucket.attach(first.share());
  stall(() =>
    stall(() => {
      theirs.tryAcquire();
      stall(() => (heldMeanwhile = firstElsewhere.getAvailableTokens()));
    }),
  );
  const answer = allOf(first, mine)[verb]();
  expect([answer.allowed ?? answer, heldMeanwhile, first.getAvailableTokens()]).toEqual([false, 4, 5]);
  expect(first.stats().allowed).toBe(0);
});

test.each([0, 1, 2, 4, 5, 60])(
  'an allOf that stalls for %s s and then loses a race mints nothing',
  (seconds) => {
    const {
      mine: first,
      theirs: firstElsewhere,
      clock,
      stall,
    } = scripted(TokenBucket, { capacity: 5, rate: 1 });
    const second = new TokenBucket({ capacity: 1, rate: 1, per: 'day' });
    let taken = 0;
    // The third reading of the clock comes after the first member has paid, and before the second does.
    stall(() =>
      stall(() =>
        stall(() => {
          clock.ms = seconds * 1000;
          while (firstElsewhere.tryAcquire()) taken++;
          otherCopy.TokenBucket.attach(second.share()).tryAcquire();
        }),
      ),
    );
    expect(allOf(first, second).tryAcquire([5, 1])).toBe(false);
    expect(taken).toBe(Math.min(seconds, 5));
    // All of these pass at one instant, so together they must be the capacity and no more.
    expect(taken + first.getAvailableTokens()).toBe(5);
  },
);

test('a batch that a reset overtakes is still charged', () => {
  const { mine, theirs, clock, stall } = scripted(KeyedTokenBucket, { capacity: 5, rate: 1 });
  mine.tryAcquire(7);
  stall(() => {
    clock.ms = 60_000;
    theirs.reset(7);
  });
  expect([...mine.tryAcquireMany([7]), mine.getAvailableTokens(7)]).toEqual([1, 4]);
});
