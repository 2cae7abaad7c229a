// A client for a provider that allows 60 requests and 90,000 tokens in any minute, and 5 calls at once.
// It sends 200 prompts of 100 to 30,000 tokens. The provider is a strict stand-in, and time is simulated.
import { setImmediate } from 'node:timers/promises';
import { allOf, ManualClock, TokenBucket } from 'atomic-bucket';
import { limitFetch } from 'atomic-bucket/calls';

const QUOTA = { requests: 60, tokens: 90_000 };
const MOST_REPLY_TOKENS = 2000;
const clock = new ManualClock();

// The extra half second covers requests that take longer than others to reach the provider.
const perMinute = (quota) => new TokenBucket({ quota, per: 60_500, rolling: true, clock });

const callModel = limitFetch({
  limiter: allOf(perMinute(QUOTA.requests), perMinute(QUOTA.tokens)),
  cost: (_url, { body }) => [1, JSON.parse(body).promptTokens + MOST_REPLY_TOKENS],
  trueCost: async (reply) => (reply.ok ? [1, (await reply.clone().json()).usedTokens] : undefined),
  concurrency: 5,
  fetch: provider,
});

const served = [];
const refused = { overloaded: 0, overQuota: 0 };
const sumOfTokens = (calls) => calls.reduce((sum, call) => sum + call.usedTokens, 0);

/** @param {number} ms */
async function sleep(ms) {
  for (const end = clock.now() + ms; clock.now() < end; ) await setImmediate();
}

/**
 * Counts each request as it arrives, over the last minute. It is also overloaded once, on the 30th call.
 * @param {string} _url
 * @param {{ body: string }} request
 */
async function provider(_url, { body }) {
  await sleep(250 * Math.random());
  const usedTokens = JSON.parse(body).promptTokens + Math.ceil(Math.random() * MOST_REPLY_TOKENS);
  const call = { at: clock.now(), usedTokens };
  const minute = [...served.filter(({ at }) => at > call.at - 60_000), call];
  const isOverloaded = served.length === 29 && refused.overloaded === 0;
  if (isOverloaded || minute.length > QUOTA.requests || sumOfTokens(minute) > QUOTA.tokens) {
    refused[isOverloaded ? 'overloaded' : 'overQuota']++;
    return new Response(null, { status: 429, headers: { 'retry-after': '5' } });
  }
  served.push(call);
  await sleep(1000);
  return Response.json({ usedTokens });
}

const replies = Array.from({ length: 200 }, (_, index) => {
  // The sizes cover the whole range evenly on a logarithmic scale, in a mixed order.
  const promptTokens = Math.round(100 * 300 ** (((index * 77) % 200) / 199));
  return callModel('https://api.example.com/', { method: 'POST', body: JSON.stringify({ promptTokens }) });
});
while (callModel.running + callModel.waiting > 0) {
  clock.advance(100);
  await setImmediate();
}
await Promise.all(replies);

const minutes = (served.at(-1).at - served[0].at) / 60_000 + 1;
const percentOfQuotaUsed = Math.round((100 * sumOfTokens(served)) / (minutes * QUOTA.tokens));
console.log(JSON.stringify({ served: served.length, ...refused, percentOfQuotaUsed }, null, 2));
