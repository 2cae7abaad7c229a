import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';
import { HOST } from '../../../bench/lib/redis-servers.ts';

/**
 * A link to one of our servers that a test can break. It lasts as long as the test.
 * Replies take `delayMs` longer, and pass through `reword`.
 */
export async function startProxy(serverPort, { delayMs = 0, reword = (text) => text } = {}) {
  const sockets = new Set();
  let isCut = false;
  let losesNextReply = false;

  const dropAll = () => {
    for (const socket of sockets) socket.destroy();
  };
  const listener = createServer((near) => {
    if (isCut) return near.destroy();
    const far = connect(serverPort, HOST);
    for (const socket of [near, far]) {
      sockets.add(socket.setNoDelay());
      socket.on('error', () => {});
      socket.on('close', () => {
        sockets.delete(socket);
        near.destroy();
        far.destroy();
      });
    }
    near.pipe(far);
    far.on('data', (reply) => {
      const pass = () => near.write(reword(reply.toString('latin1')), 'latin1');
      if (losesNextReply) dropAll();
      else if (delayMs > 0) setTimeout(pass, delayMs);
      else pass();
      losesNextReply = false;
    });
  }).listen(0, HOST);
  await once(listener, 'listening');
  onTestFinished(() => {
    listener.close();
    dropAll();
  });

  return {
    port: listener.address().port,
    cut() {
      isCut = true;
      dropAll();
    },
    restore() {
      isCut = false;
    },
    loseNextReply() {
      losesNextReply = true;
    },
  };
}
