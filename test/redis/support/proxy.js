import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';
import { HOST } from '../../../bench/lib/redis-servers.ts';

/** A link to one of our servers that a test can break. It lasts as long as the test. */
export async function startProxy(serverPort) {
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
      if (losesNextReply) dropAll();
      else near.write(reply);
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
