import { runInThisContext } from 'node:vm';
import { parentPort, workerData } from 'node:worker_threads';
import * as library from 'atomic-bucket';

const { source, data } = workerData;
if (data?.gate) {
  const { arrived, count } = data.gate;
  Atomics.add(arrived, 0, 1);
  Atomics.notify(arrived, 0);
  for (let seen = Atomics.load(arrived, 0); seen < count; seen = Atomics.load(arrived, 0))
    Atomics.wait(arrived, 0, seen);
}
const tell = (message) => parentPort.postMessage(message);
tell(await runInThisContext(`(${source})`)(library, data, tell));
