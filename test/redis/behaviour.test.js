import { afterAll, afterEach, beforeAll, describe, vi } from 'vitest';
import { describeBehaviour } from '../support/behaviour.js';
import { IOREDIS, LIBRARIES } from './support/clients.js';
import { describeRedis, limiterOn, useServers } from './support/setup.js';
import { START_US, withServerTime } from './support/time.js';

function describeOn(name, library, server) {
  describe(name, () => {
    let client;
    beforeAll(async () => {
      client = await library.single(server.current.port);
    });
    afterAll(() => library.close(client));
    afterEach(() => vi.unstubAllGlobals());

    const make = (limit) => {
      let nowMs = 0;
      vi.stubGlobal('performance', { now: () => nowMs });
      const api = limiterOn(
        withServerTime(client, () => START_US + Math.round(nowMs * 1000)),
        limit,
      );
      const bucket = Object.assign(api.forKey('key'), { reconfigure: (change) => api.reconfigure(change) });
      return { bucket, advance: (ms) => (nowMs += ms) };
    };
    describeBehaviour('a key in Redis', make, { lacks: ['reserve'], runs: library === IOREDIS ? 200 : 30 });
  });
}

describeRedis('on Redis', () => {
  const server = useServers();
  for (const library of LIBRARIES) describeOn(`with ${library.name}`, library, server);
});
