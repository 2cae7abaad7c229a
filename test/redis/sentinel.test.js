import { expect, test } from 'vitest';
import { startSentinel, until } from '../../bench/lib/redis-servers.ts';
import { LIBRARIES } from './support/clients.js';
import { startLoad } from './support/load.js';
import { connect, describeRedis, hourly, limiterOn, ownServers } from './support/setup.js';

describeRedis('on Sentinel', () => {
  test('every client fails over under load, and finds its tokens on the new master', async () => {
    const { master, replica, sentinel } = await ownServers(startSentinel);
    const clients = await Promise.all(
      LIBRARIES.map((library) => connect(library, sentinel.port, 'sentinel')),
    );
    const limiters = clients.map((client) => limiterOn(client, { name: 'kept', ...hourly(10) }));
    for (const api of limiters) await api.consume('a');
    const [key] = await master.admin.keys('ab:kept:*:a');
    const value = await master.admin.getBuffer(key);
    await until(async () => (await replica.admin.getBuffer(key))?.equals(value));

    const loads = clients.map(startLoad);
    const each = (verb) => Promise.all(loads.map((load) => load[verb]()));
    await each('usesRedis');
    await master.kill();
    await each('degrades');
    await each('usesRedis');
    await each('stop');

    expect((await replica.admin.role())[0]).toBe('master');
    for (const [index, api] of limiters.entries()) expect((await api.consume('a')).remaining).toBe(6 - index);
  });
});
