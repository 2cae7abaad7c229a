import { KeyedTokenBucket, LockedTokenBucket, ManualClock, TokenBucket } from 'atomic-bucket';
import { rateLimit } from 'atomic-bucket/http';
import { expect, test } from 'vitest';

const limit = { capacity: 1, rate: 1 };
const limiter = new TokenBucket(1, 1);

test.each(
  [
    [undefined, TypeError, 'the rateLimit options must be an object'],
    [{}, TypeError, 'needs capacity and rate, or quota and per'],
    [{ capacity: 1 }, TypeError, 'rate must be'],
    [{ ...limit, per: 'week' }, RangeError, 'per must be'],
    [{ limiter, capacity: 5 }, TypeError, 'capacity cannot be set beside limiter'],
    [{ limiter, clock: new ManualClock() }, TypeError, 'clock cannot be set beside limiter'],
    [{ limiter: new LockedTokenBucket(1, 1) }, TypeError, 'limiter must be'],
    [{ limiter: limiter.share() }, TypeError, 'limiter must be'],
    [{ ...limit, key: null }, TypeError, 'key must be'],
    [{ ...limit, cost: '1' }, TypeError, 'cost must be'],
    [{ ...limit, cost: [1, -1] }, RangeError, 'cost must be'],
    [{ ...limit, skip: ['/health'] }, TypeError, 'skip must be'],
    [{ ...limit, allow: '10.0.0.0/8' }, TypeError, 'allow must be an array'],
    [{ ...limit, deny: [7] }, TypeError, 'deny[0] must be a string'],
    [{ ...limit, ipv6Prefix: 129 }, RangeError, 'ipv6Prefix must be'],
    [{ ...limit, maxWaitMs: Number.NaN }, RangeError, 'maxWaitMs must be'],
    [{ ...limit, statusCode: 42 }, RangeError, 'statusCode must be'],
    [{ ...limit, onLimited: 'Slow down' }, TypeError, 'onLimited must be a function'],
    [{ ...limit, refundWhen: true }, TypeError, 'refundWhen must be a function'],
    [{ ...limit, onError: 1 }, TypeError, 'onError must be a function'],
    [{ ...limit, headers: true }, TypeError, 'headers must be'],
    [{ ...limit, headers: 'draft-8' }, RangeError, 'headers must be'],
    [{ ...limit, name: 'a\r\nSet-Cookie: b' }, RangeError, 'name must be printable ASCII'],
    [{ ...limit, name: 'café' }, RangeError, 'name must be printable ASCII'],
    [{ ...limit, dryRun: 'false' }, TypeError, 'dryRun must be'],
    [{ ...limit, trustProxy: true }, TypeError, 'trustProxy must be'],
    [{ ...limit, trustProxy: 'proxy.internal' }, RangeError, "got 'proxy.internal'"],
    [{ ...limit, trustProxy: '0.0.0.0/0' }, RangeError, 'a /0 range'],
    [{ windowMs: 60_000, limit: 100 }, TypeError, 'write { quota: 100'],
    [{ limit: [] }, TypeError, 'limit must be'],
    [{ limit: { quota: 5 } }, TypeError, 'quota needs per'],
    [{ limit: { ...limit, max: 5 } }, TypeError, "Unknown option 'max'"],
    [{ limit: [limit, { capacity: 2, rate: 2 }] }, Error, 'name'],
    [{ limit, quota: 5 }, TypeError, 'quota cannot be set beside limit'],
    [{ limit, limiter: new KeyedTokenBucket(limit), maxKeys: 5 }, TypeError, 'maxKeys cannot be set'],
    [{ ...limit, maxKeys: -1 }, RangeError, 'maxKeys must be'],
    [{ ...limit, store: {} }, TypeError, 'store'],
    [{ ...limit, cost: [1, 2] }, TypeError, 'cost must be'],
    [{ ...limit, resetWhen: () => true }, TypeError, 'resetWhen needs a key'],
    [{ ...limit, onDecision: 'log' }, TypeError, 'onDecision must be a function'],
  ].map(([options, type, message]) => [message, type, options]),
)('bad options: %s (%#)', (message, type, options) => {
  const make = () => rateLimit(options, () => {});
  expect(make).toThrow(type);
  expect(make).toThrow(message);
});

test('the handler is required', () => {
  expect(() => rateLimit(limit)).toThrow('handler must be a function');
});
