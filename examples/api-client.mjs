// A client for a paid API with two quotas: requests a minute, and model tokens a minute.
// So that it ends soon, a minute here lasts a second, and the provider is a stand-in on loopback.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { allOf, TokenBucket } from 'atomic-bucket';

const MINUTE_MS = 1000;
const QUOTA = { requests: 60, tokens: 24_000 };
const IN_FLIGHT = 4;
const MOST_PROMPT_TOKENS = 300;
const MOST_REPLY_TOKENS = 500;

/**
 * A bucket admits its capacity plus its refill, so the two must add up to the quota. Calls in flight
 * may land, or be refunded, in a later minute than the one that admitted them, so leave room for those.
 * @param {number} quota
 * @param {number} largestCost
 */
function withinQuota(quota, largestCost) {
  const margin = IN_FLIGHT * largestCost;
  return new TokenBucket({ capacity: margin, rate: quota - 2 * margin, per: MINUTE_MS });
}

const requests = withinQuota(QUOTA.requests, 1);
const tokens = withinQuota(QUOTA.tokens, MOST_PROMPT_TOKENS + MOST_REPLY_TOKENS);
const both = allOf(requests, tokens);

/**
 * @param {string} url
 * @param {number} promptTokens
 */
async function complete(url, promptTokens) {
  const estimate = promptTokens + MOST_REPLY_TOKENS;
  for (;;) {
    await both.acquire([1, estimate]);
    const response = await fetch(url, { method: 'POST', body: JSON.stringify({ promptTokens }) });
    const { usedTokens = 0 } = await response.json();
    // Settle the true cost, now that it is known.
    if (usedTokens > estimate) tokens.penalize(usedTokens - estimate);
    else tokens.refund(estimate - usedTokens);
    if (response.status !== 429) return;
    // This stops every caller, and not only the one that was told.
    requests.pause(Number(response.headers.get('retry-after')) * 1000);
  }
}

/** The provider counts each quota over a sliding minute. It is also overloaded once, on the 30th call. */
function startProvider() {
  const report = { served: 0, overloaded: 0, overQuota: 0, busiest: { requests: 0, tokens: 0 } };
  let recent = [];
  const server = createServer(async (request, response) => {
    const { promptTokens } = await json(request);
    const now = performance.now();
    const usedTokens = promptTokens + Math.ceil(Math.random() * MOST_REPLY_TOKENS);
    recent = [...recent.filter(({ at }) => at > now - MINUTE_MS), { at: now, usedTokens }];
    const minute = {
      requests: recent.length,
      tokens: recent.reduce((sum, call) => sum + call.usedTokens, 0),
    };
    const overloaded = report.served === 29 && report.overloaded === 0;
    if (overloaded || minute.requests > QUOTA.requests || minute.tokens > QUOTA.tokens) {
      recent.pop();
      report[overloaded ? 'overloaded' : 'overQuota']++;
      response.writeHead(429, { 'retry-after': '1' }).end('{}');
      return;
    }
    report.served++;
    for (const name of ['requests', 'tokens'])
      report.busiest[name] = Math.max(report.busiest[name], minute[name]);
    response.end(JSON.stringify({ usedTokens }));
  });
  return { server: server.listen(0, '127.0.0.1'), report };
}

const { server, report } = startProvider();
await once(server, 'listening');
const url = `http://127.0.0.1:${server.address().port}`;
const prompts = Array.from({ length: 100 }, () => Math.ceil(Math.random() * MOST_PROMPT_TOKENS));
const work = async () => {
  while (prompts.length > 0) await complete(url, prompts.pop());
};
await Promise.all(Array.from({ length: IN_FLIGHT }, work));
server.close();
console.log(JSON.stringify({ quota: QUOTA, ...report }, null, 2));
