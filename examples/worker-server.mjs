// A server whose threads share one limit for each client and one for the whole site.
//
//   node examples/worker-server.mjs
//   curl -i localhost:3000
//   curl localhost:9100/metrics
//   curl -X PUT -d '{"rate": 50}' localhost:9100/limits/client
//   curl -X DELETE localhost:9100/threads/0
//
// Settings: HOST, PORT, ADMIN_PORT, THREADS, and TRUST_PROXY if a proxy is in front.
import { subscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { availableParallelism } from 'node:os';
import { json } from 'node:stream/consumers';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { allOf, KeyedTokenBucket, TokenBucket } from 'atomic-bucket';
import { rateLimit } from 'atomic-bucket/http';
import { collectMetrics } from 'atomic-bucket/metrics';
import { Registry } from 'prom-client';

const {
  HOST = '127.0.0.1',
  PORT = 3000,
  ADMIN_PORT = 9100,
  THREADS = availableParallelism(),
  TRUST_PROXY,
} = process.env;

// Older versions ignore `reusePort`, so its support cannot be found by trying it.
const [major, minor] = process.versions.node.split('.').map(Number);
const reusePort =
  process.platform === 'linux' &&
  (major > 23 || (major === 23 && minor >= 1) || (major === 22 && minor >= 12));

/** @typedef {{ client: KeyedTokenBucket, site: TokenBucket }} Limits */

/**
 * One thread's server. No message passes between threads to decide a request.
 * @returns {void}
 */
function serve() {
  const client = KeyedTokenBucket.attach(workerData.client);
  const site = TokenBucket.attach(workerData.site);
  const handler = rateLimit(
    { limiter: (_request, address) => allOf(client.forKey(address), site), trustProxy: TRUST_PROXY },
    (_request, response) => response.end(`Hello from thread ${workerData.index}\n`),
  );
  const server = createServer(handler);
  server.listen({ host: HOST, port: workerData.port, reusePort }, () =>
    parentPort.postMessage(server.address().port),
  );
}

/**
 * Starts a thread, and starts it again whenever it dies. The limits are in shared memory, so they outlive it.
 * @param {Worker[]} threads
 * @param {number} index
 * @param {number} wantedPort
 * @param {Limits} limits
 * @returns {Promise<number>} The port it listens on. Rejects if it cannot start.
 */
async function startThread(threads, index, wantedPort, limits) {
  const workerData = { index, port: wantedPort, client: limits.client.share(), site: limits.site.share() };
  const worker = new Worker(new URL(import.meta.url), { workerData });
  threads[index] = worker;
  const [port] = await once(worker, 'message');
  console.log(`thread ${index} listens on http://${HOST}:${port}`);
  worker.on('error', (error) => console.error(`thread ${index} failed:`, error));
  worker.once('exit', () => {
    console.log(`thread ${index} died; replacing it`);
    startThread(threads, index, port, limits);
  });
  return port;
}

/**
 * Metrics and controls. It has no authentication, so it listens on loopback whatever `HOST` is.
 * @param {Worker[]} threads
 * @param {Limits} limits
 * @returns {import('node:http').Server}
 */
function adminServer(threads, limits) {
  const registry = new Registry();
  collectMetrics(registry, limits);
  return createServer(async (request, response) => {
    const [, resource, name] = request.url.split('/');
    const action = `${request.method} /${resource}`;
    try {
      if (action === 'GET /metrics') {
        response.setHeader('content-type', registry.contentType).end(await registry.metrics());
      } else if (action === 'PUT /limits' && Object.hasOwn(limits, name)) {
        limits[name].reconfigure(await json(request));
        response.writeHead(204).end();
      } else if (action === 'DELETE /threads' && Object.hasOwn(threads, name)) {
        await threads[name].terminate();
        response.writeHead(204).end();
      } else {
        response.writeHead(404).end();
      }
    } catch (error) {
      response.writeHead(400).end(`${error.message}\n`);
    }
  });
}

/** @returns {Promise<void>} */
async function supervise() {
  const limits = {
    client: new KeyedTokenBucket({ name: 'client', capacity: 100, rate: 10 }),
    site: new TokenBucket({ name: 'site', capacity: 1000, rate: 500 }),
  };
  subscribe('atomic-bucket:reconfigure', ({ limiter, before, after }) => {
    const name = Object.keys(limits).find((each) => limits[each] === limiter);
    console.log(`limit ${name} changed from ${JSON.stringify(before)} to ${JSON.stringify(after)}`);
  });

  const threads = [];
  let port = Number(PORT);
  for (let index = 0; index < Number(THREADS); index++) {
    const bound = await startThread(threads, index, port, limits);
    // Where threads cannot share a port, each takes the next one, for a load balancer to spread over.
    if (reusePort) port = bound;
    else if (port !== 0) port++;
  }

  const admin = adminServer(threads, limits).listen(Number(ADMIN_PORT), '127.0.0.1');
  await once(admin, 'listening');
  console.log(`admin listens on http://127.0.0.1:${admin.address().port}`);
}

if (isMainThread) await supervise();
else serve();
