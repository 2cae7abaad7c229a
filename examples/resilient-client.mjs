// A client that outlasts both a rate limit and an outage. `limitFetch` keeps to the limit and obeys Retry-After.
// Cockatiel retries failures, and stops calling a service that is down. The service is a stand-in on loopback.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { TokenBucket } from 'atomic-bucket';
import { limitFetch } from 'atomic-bucket/calls';
import { ConsecutiveBreaker, circuitBreaker, DelegateBackoff, handleType, retry, wrap } from 'cockatiel';

const limitedFetch = limitFetch({ limiter: new TokenBucket({ capacity: 5, rate: 20 }), concurrency: 4 });

// `fetch` reports a network failure as a TypeError. A 429 is a healthy answer, and is no failure.
const failures = handleType(TypeError).orWhenResult((response) => response.status >= 500);
const retries = retry(failures, {
  maxAttempts: 6,
  backoff: new DelegateBackoff(({ attempt }) => Math.min(500 * 2 ** (attempt - 1), 10_000)),
});
// A body that nobody reads would keep its connection busy.
retries.onRetry(({ value }) => value?.body?.cancel());
// The breaker is outside the limiter, so a call that it turns away spends no token.
const policy = wrap(
  retries,
  circuitBreaker(failures, { halfOpenAfter: 5000, breaker: new ConsecutiveBreaker(5) }),
);

/**
 * @param {string} url
 * @returns {Promise<Response>}
 */
function get(url) {
  return policy.execute(({ signal }) => limitedFetch(url, { signal }));
}

const replies = [[429, { 'retry-after': '1' }], [503], [200]];
const start = performance.now();
const service = createServer((_request, response) => {
  const [status, headers] = replies.shift();
  console.log(`${status} at ${Math.round(performance.now() - start)} ms`);
  response.writeHead(status, headers).end();
}).listen(0, '127.0.0.1');
await once(service, 'listening');
await get(`http://127.0.0.1:${service.address().port}`);
service.close();
