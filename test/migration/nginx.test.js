import { createServer } from 'node:http';
import { rateLimit } from 'atomic-bucket/http';
import { describe, expect } from 'vitest';
import { eventually, listen, send, statuses } from '../http/support/client.js';
import { nginx, startNginx } from '../http/support/nginx.js';
import { compare, testRows } from './support.js';

const answer = (_request, response) => response.end();

/** By default both allow one request a minute, so no token comes back during a test. */
function onServers({ key = '$binary_remote_addr', rate = '1r/m', options = '', more = '' }, ours, scenario) {
  const theirs = async () => {
    const { port } = await listen(createServer(answer));
    const location = `location / { limit_req zone=one ${options}; ${more} proxy_pass http://127.0.0.1:${port}; }`;
    return startNginx(location, `limit_req_zone ${key} zone=one:1m rate=${rate};`);
  };
  const limit = { capacity: 1, rate: 1, per: 'minute', statusCode: 503, ...ours };
  return compare(theirs, () => listen(createServer(rateLimit(limit, answer))), scenario);
}

/** Sends 8 requests at once, and counts those served and those refused. The other `queued` stay unanswered. */
const burst = (queued) => async (target) => {
  const seen = [];
  const stop = new AbortController();
  const requests = Array.from({ length: 8 }, async () =>
    seen.push((await send(target, { signal: stop.signal })).status),
  );
  await eventually(() => expect(seen.length).toBeGreaterThanOrEqual(8 - queued));
  // The queue is full by now, so one more request is refused after any answer that was still on its way.
  expect((await send(target)).status).toBe(503);
  stop.abort();
  await Promise.allSettled(requests);
  return [200, 503].map((status) => seen.filter((each) => each === status).length);
};

const twice = (target) => statuses(target, 2);

describe.skipIf(nginx === undefined && !process.env.CI)('with nginx (skipped if it is not installed)', () => {
  testRows('nginx', {
    rate: () =>
      onServers({ rate: '10r/s' }, { rate: 10, per: 'second' }, async (target) => {
        const start = performance.now();
        await send(target);
        await eventually(async () => expect((await send(target)).status).toBe(200));
        return performance.now() - start > 95;
      }).gives(true),
    "The zone's key": () =>
      onServers({ key: '$http_user' }, { key: ({ headers }) => headers.user ?? '' }, (target) =>
        statuses(target, [...[...'aab'].map((user) => ({ headers: { user } })), {}, {}]),
      ).gives([200, 503, 200, 200, 200], [200, 503, 200, 200, 503]),
    'No burst': () => onServers({}, {}, twice).gives([200, 503]),
    'burst=b nodelay': () =>
      onServers({ options: 'burst=3 nodelay' }, { capacity: 4 }, burst(0)).gives([4, 4]),
    'burst=b': () => onServers({ options: 'burst=3' }, { maxWaitMs: 180_000 }, burst(3)).gives([1, 4]),
    'burst=b delay=d': () =>
      onServers({ options: 'burst=5 delay=2' }, { capacity: 3, maxWaitMs: 180_000 }, burst(3)).gives([3, 2]),
    limit_req_status: () =>
      onServers({ more: 'limit_req_status 429;' }, { statusCode: undefined }, twice).gives([200, 429]),
    limit_req_dry_run: () =>
      onServers({ more: 'limit_req_dry_run on;' }, { dryRun: true }, twice).gives([200, 200]),
  });
});
