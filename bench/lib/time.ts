import { Bench } from 'tinybench';

export interface Timed {
  /** Calls that one `run` makes. Thousands, so that the harness's timer is not in the figure. */
  calls: number;
  /** Returns something worked out from every answer, so that none can be optimised away. */
  run: () => number | Promise<number>;
  /** Untimed, before each `run`. */
  prepare?: () => void;
  ms?: number;
}

/** Nanoseconds a call, from the median run, and the mean of what a call returned. */
export async function timeCalls({
  calls,
  run,
  prepare,
  ms = 300,
}: Timed): Promise<{ ns: number; share: number }> {
  let runs = 0;
  let total = 0;
  const note = (result: number): void => {
    runs++;
    total += result;
  };
  const bench = new Bench({ time: ms, iterations: 5, warmupTime: ms / 2, warmupIterations: 3, throws: true });
  bench.add('case', async () => note(await run()), { beforeEach: prepare });
  const [{ result }] = await bench.run();
  if (result.state !== 'completed') throw new Error(`The case ended as ${result.state}`);
  return { ns: (result.latency.p50 * 1e6) / calls, share: total / runs / calls };
}

/** A batch of calls to one function, counting those that answer true. */
export function repeat(call: () => boolean, calls = 20_000): Timed {
  return {
    calls,
    run() {
      let admitted = 0;
      for (let index = 0; index < calls; index++) if (call()) admitted++;
      return admitted;
    },
  };
}

/** Resident bytes after a full collection. */
export function residentBytes(): number {
  gc?.();
  return process.memoryUsage.rss();
}
