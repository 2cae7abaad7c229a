import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { root } from '../support/process.js';
import { send, statuses } from './support/client.js';
import { frameworks } from './support/frameworks.js';
import { slow } from './support/limiters.js';
import { nginx, startNginx } from './support/nginx.js';

describe.skipIf(nginx === undefined && !process.env.CI)('with nginx (skipped if it is not installed)', () => {
  // Only Linux answers on all of 127.0.0.0/8, which lets the test be several clients.
  test.runIf(process.platform === 'linux').each(frameworks)(
    "$name behind the manual's set-up tells clients apart",
    async ({ serve }) => {
      const [, location] = /^```nginx\n(.*?)^```/ms.exec(readFileSync(new URL('docs/http.md', root), 'utf8'));
      const { target } = await serve(slow(1), { behindProxy: true });
      const proxy = await startNginx(location.replace('127.0.0.1:3000', `127.0.0.1:${target.port}`));
      expect(JSON.parse((await send(proxy, { localAddress: '127.0.0.2' })).body).key).toBe('127.0.0.2');
      const forged = await send(proxy, { localAddress: '127.0.0.2', from: '192.0.2.1' });
      expect(forged).toMatchObject({ status: 429, headers: { 'retry-after': expect.any(String) } });
      expect(await statuses(proxy, [{ localAddress: '127.0.0.3' }])).toEqual([200]);
    },
  );
});
