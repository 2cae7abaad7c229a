import { randomUUID } from 'node:crypto';
import { afterAll, afterEach, beforeAll, test, vi } from 'vitest';
import { IOREDIS } from '../redis/support/clients.js';
import { describeRedis, limiterOn, useServers } from '../redis/support/setup.js';
import { manualServerTime } from '../redis/support/time.js';
import { expectAgreement, SUBJECTS } from './play.js';
import { VERBS } from './programs.js';
import { onManualClock } from './worlds.js';

describeRedis('on Redis, the model agrees with', () => {
  const server = useServers();
  let client;
  beforeAll(async () => {
    client = await IOREDIS.single(server.current.port);
  });
  afterAll(() => IOREDIS.close(client));
  afterEach(() => vi.unstubAllGlobals());

  /** The table is on Redis, and the other limiters are in memory. */
  function onRedis(startMs) {
    const memory = onManualClock(startMs);
    const serverTime = manualServerTime(client, startMs);
    const name = randomUUID();
    let localMs = 0;
    vi.stubGlobal('performance', { now: () => localMs });
    return {
      ...memory,
      isRemote: true,
      nameOf: (host) => (host === 'table' ? name : undefined),
      table: (limit) => limiterOn(serverTime.client, { ...limit, name }),
      advance(ms) {
        localMs += ms;
        memory.advance(ms);
        serverTime.advance(ms);
      },
      stepWallClock: serverTime.advance,
    };
  }

  test.each(['the keys of a table', 'own limits', 'plans', 'allOf'])('%s', (kind) =>
    expectAgreement(SUBJECTS[kind], onRedis, 60),
  );

  // A server has one clock, so a step would move buckets and blocks too.
  test("fixed windows while the server's clock steps", () => {
    const { block, pause, ...verbs } = { ...VERBS, stepWallClock: 3 };
    return expectAgreement(SUBJECTS.plans, onRedis, 50, { forms: ['fixed'], verbs });
  });
});
