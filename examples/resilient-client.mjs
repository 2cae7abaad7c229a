// A client that honours Retry-After and otherwise backs off from 1 s to 10 s. Every attempt passes
// the limiter, then a circuit breaker, then a bulkhead. The service is a stand-in on loopback.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { TokenBucket } from 'atomic-bucket';
import {
  bulkhead,
  ConsecutiveBreaker,
  circuitBreaker,
  DelegateBackoff,
  handleAll,
  retry,
  wrap,
} from 'cockatiel';

const limiter = new TokenBucket({ capacity: 5, rate: 20 });

/**
 * Retry-After is either seconds or a date.
 * @param {string | null} header
 * @returns {number} Milliseconds; 0 if the header is missing or unreadable.
 */
function parseRetryAfter(header) {
  const ms = /^\d+$/.test(header ?? '') ? Number(header) * 1000 : Date.parse(header ?? '') - Date.now();
  return Math.max(ms, 0) || 0;
}

const isDown = (response) => response.status >= 500;
const shouldRetry = (response) => response.status === 429 || isDown(response);

const retries = retry(handleAll.orWhenResult(shouldRetry), {
  maxAttempts: 6,
  backoff: new DelegateBackoff(({ attempt }) => Math.min(1000 * 2 ** (attempt - 1), 10_000)),
});
// A 429 is a healthy answer, so it does not count against the breaker.
const breaker = circuitBreaker(handleAll.orWhenResult(isDown), {
  halfOpenAfter: 5000,
  breaker: new ConsecutiveBreaker(5),
});
const guarded = wrap(breaker, bulkhead(4, 100));

/**
 * @param {string} url
 * @returns {Promise<Response>}
 */
function get(url) {
  return retries.execute(async ({ signal }) => {
    // The limiter goes first, so that waiting for a token holds no place in the bulkhead.
    await limiter.acquire(1, { signal });
    const response = await guarded.execute(() => fetch(url, { signal }));
    if (!shouldRetry(response)) return response;
    const retryAfterMs = parseRetryAfter(response.headers.get('retry-after'));
    if (retryAfterMs > 0) limiter.pause(retryAfterMs);
    await response.body?.cancel();
    return response;
  });
}

const replies = [[429, { 'retry-after': '2' }], [503], [200]];
const start = performance.now();
const service = createServer((_request, response) => {
  response.writeHead(...replies.shift()).end();
  console.log(`${response.statusCode} at ${Math.round(performance.now() - start)} ms`);
}).listen(0, '127.0.0.1');
await once(service, 'listening');
await get(`http://127.0.0.1:${service.address().port}`);
service.close();
