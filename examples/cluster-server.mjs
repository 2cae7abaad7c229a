// A server whose processes share one quota for each client, through a file. It runs under node:cluster or pm2.
//
//   node examples/cluster-server.mjs        and "kill -HUP" its primary to replace the workers one by one
//   pm2 start examples/pm2.config.cjs       and "pm2 reload api" to do the same
//   curl -i localhost:3000
//
// No restart refills a quota. Change the limit in LIMIT_FILE and reload: the first new worker changes it for all.
// Settings: HOST, PORT, WORKERS, STATE_FILE, and LIMIT_FILE, which holds JSON such as {"quota": 50, "per": "day"}.
import cluster from 'node:cluster';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { availableParallelism, homedir } from 'node:os';
import { join } from 'node:path';
import { sharedFile } from 'atomic-bucket/file';
import { rateLimit } from 'atomic-bucket/http';

const {
  HOST = '127.0.0.1',
  PORT = 3000,
  WORKERS = availableParallelism(),
  STATE_FILE = join(homedir(), '.local/state/atomic-bucket-example/api.limits'),
  LIMIT_FILE,
} = process.env;

/**
 * One worker. It asks nothing of the primary to decide a request.
 * @returns {void}
 */
function serve() {
  const limit = LIMIT_FILE ? JSON.parse(readFileSync(LIMIT_FILE, 'utf8')) : { quota: 100, per: 'hour' };
  const handler = rateLimit({ ...limit, store: sharedFile(STATE_FILE) }, (_request, response) =>
    response.end(`Hello from process ${process.pid}\n`),
  );
  const server = createServer(handler).listen({ host: HOST, port: Number(PORT) }, () => {
    console.log(`process ${process.pid} listens on http://${HOST}:${server.address().port}`);
    // This tells pm2 that it can stop the worker which this one replaces.
    process.send('ready');
  });
  // pm2 stops a worker with this signal. The worker finishes the requests that it has, and then ends.
  process.on('SIGINT', () => cluster.worker.disconnect());
  cluster.worker.on('disconnect', () => process.exit());
}

/**
 * Does what pm2 would: keeps the workers running, and replaces them on SIGHUP.
 * @returns {void}
 */
function supervise() {
  const start = () => {
    const worker = cluster.fork();
    // One that dies while it starts would only die again, so it is not replaced.
    return worker.once('listening', () => worker.once('exit', () => worker.exitedAfterDisconnect || start()));
  };
  for (let count = 0; count < Number(WORKERS); count++) start();

  process.on('SIGHUP', async () => {
    for (const old of Object.values(cluster.workers)) {
      await once(start(), 'listening');
      await once(old.disconnect(), 'exit');
    }
    console.log('reloaded');
  });
}

if (cluster.isPrimary) supervise();
else serve();
