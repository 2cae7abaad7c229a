import { expect, test } from 'vitest';
import { runNode } from '../support/process.js';
import { IOREDIS } from './support/clients.js';
import { connect, describeRedis, hourly, limiterOn, useServers } from './support/setup.js';

const EXAMPLE = 'examples/redis-processes.mjs';

test('the example connects to nothing unless REDIS_URL is set', async () => {
  const failure = { code: 2, stderr: expect.stringContaining('Set REDIS_URL') };
  await expect(runNode([EXAMPLE], { env: { REDIS_URL: '' } })).rejects.toMatchObject(failure);
});

describeRedis('the Redis docs', () => {
  const server = useServers();
  const env = () => ({ REDIS_URL: server.current.url });

  test('the example holds four processes to one limit', async () => {
    const { stdout, stderr } = await runNode([EXAMPLE], { env: env() });
    expect(stderr).toBe('');
    // Four limits of their own would take 100 ms. The first call can be noted late, so this is short of 1,000.
    expect(Number(/made 120 calls in (\d+) ms/.exec(stdout)[1])).toBeGreaterThan(700);
  });

  test('the listed permissions are enough', async () => {
    const commands = ['+eval', '+evalsha', '+time', '+mget', '+set', '+del'];
    await server.current.admin.acl('SETUSER', 'limiter', 'on', '>for-tests', '~ab:*', ...commands);
    await server.current.admin.script('FLUSH');
    const login = { username: 'limiter', password: 'for-tests', enableReadyCheck: false };
    const api = limiterOn(await connect(IOREDIS, server.current.port, 'single', login), hourly(3));
    expect((await api.consume('a')).remaining).toBe(2);
    await api.block('a', 1000);
    await api.reset('a');
    expect(await api.getAvailableTokens('a')).toBe(3);
  });
});
