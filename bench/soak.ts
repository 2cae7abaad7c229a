// Ten minutes of everything at once, on threads that share memory and on processes that share files. Workers are
// killed all the while. It fails if a bound is passed, a worker is stuck or memory climbs.
// `npm run soak -- 30` runs it for 30 seconds. The script turns off background optimising,
// because Node 20 can abort if a worker is terminated during it.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { median, printTable } from './lib/report.js';
import {
  BANNED,
  LIMITS,
  type Limiters,
  makeLimiters,
  OWN_LIMITS,
  QUOTA,
  type Report,
} from './lib/soak-limits.js';
import { residentBytes } from './lib/time.js';

const WORKERS = 4;
const WORKER = new URL('cases/soak-worker.js', import.meta.url);
/** Even on a busy machine, some worker reports within this time. */
const LONGEST_SILENCE_MS = 10_000;

/** Starts a worker, and returns a way to kill it. A worker that fails by itself fails the soak. */
type Start = (limiters: Limiters, hear: (report: Report) => void) => () => Promise<unknown>;

const startThread: Start = (limiters, hear) => {
  const workerData = Object.fromEntries(Object.entries(limiters).map(([name, each]) => [name, each.share()]));
  const worker = new Worker(WORKER, { workerData }).on('message', hear);
  return () => worker.terminate();
};

function processStarter(folder: string): Start {
  return (_limiters, hear) => {
    const child = fork(WORKER, [folder]).on('message', hear);
    child.on('exit', (code, signal) =>
      assert.equal(signal, 'SIGKILL', `A process ended with ${code ?? signal}`),
    );
    return async () => {
      // It is stopped first, so the others must get by a process that is frozen in a call as well as a dead one.
      child.kill('SIGSTOP');
      await setTimeout(50);
      child.kill('SIGKILL');
      await once(child, 'exit');
    };
  };
}

/** One set of limiters, with the workers that share it and the count of what they were given. */
class Crew {
  killed = 0;
  readonly tableBytes: number[] = [];
  readonly limiters: Limiters;
  readonly #startedAt = performance.now();
  readonly #start: () => () => Promise<unknown>;
  readonly #kills: (() => Promise<unknown>)[];
  readonly #admitted = new Map<string, number>();
  #heardAt = this.#startedAt;
  // Each rate in `LIMITS` is its first setting times `#speed`, so one sum of seconds gives all their bounds.
  #speed = 1;
  #fullSpeedSeconds = 0;
  #summedAt = this.#startedAt;

  constructor(start: Start, folder?: string) {
    this.limiters = makeLimiters(folder);
    this.limiters.table.block(BANNED, Infinity);
    this.#start = () => start(this.limiters, (report) => this.#hear(report));
    this.#kills = Array.from({ length: WORKERS }, this.#start);
  }

  #hear(report: Report): void {
    for (const [name, count] of Object.entries(report)) {
      this.#admitted.set(name, (this.#admitted.get(name) ?? 0) + count);
    }
    if (report.rounds > 0) this.#heardAt = performance.now();
  }

  async replaceOne(): Promise<void> {
    const index = Math.floor(Math.random() * WORKERS);
    await this.#kills[index]();
    this.#kills[index] = this.#start();
    this.killed++;
  }

  #sumSeconds(speed: number): void {
    const now = performance.now();
    this.#fullSpeedSeconds += (speed * (now - this.#summedAt)) / 1000;
    this.#summedAt = now;
  }

  changeSpeed(next: number): void {
    const { site, table, pacer } = this.limiters;
    this.#sumSeconds(this.#speed);
    site.reconfigure({ rate: LIMITS.site.rate * next });
    table.reconfigure({ rate: LIMITS.key.rate * next });
    pacer.reconfigure({ rate: LIMITS.pacer.rate * next });
    // Nobody can tell when in those calls the change took hold, so they count at the higher rate.
    this.#sumSeconds(Math.max(this.#speed, next));
    this.#speed = next;
  }

  /** For each limit, what its busiest bucket has admitted, as a share of its bound. */
  sharesOfBounds(): [string, number][] {
    this.#sumSeconds(this.#speed);
    const ms = performance.now() - this.#startedAt;
    const bounds = Object.entries({ ...LIMITS, quota: QUOTA, ...OWN_LIMITS }).map(([name, limit]) => {
      // A span of time overlaps one more fixed window than rolling ones.
      if ('quota' in limit)
        return [name, limit.quota * (Math.ceil(ms / limit.per) + Number(!('rolling' in limit)))] as const;
      return [
        name,
        limit.capacity + limit.rate * (name in LIMITS ? this.#fullSpeedSeconds : ms / 1000),
      ] as const;
    });
    const countsOf = (name: string): number[] =>
      [...this.#admitted].filter(([each]) => each.split(':')[0] === name).map(([, count]) => count);
    return bounds.map(([name, bound]) => [name, Math.max(0, ...countsOf(name)) / bound]);
  }

  check(): void {
    for (const [name, share] of this.sharesOfBounds())
      assert(share <= 1, `The ${name} bound was passed: ${share}`);
    assert(!this.#admitted.has('banned key'), 'A blocked key was admitted');
    assert(performance.now() - this.#heardAt < LONGEST_SILENCE_MS, 'No worker made progress');
    const { bytes, crowded } = this.limiters.table.stats();
    assert.equal(crowded, 0, 'The table was crowded');
    this.tableBytes.push(bytes);
  }

  stop(): Promise<unknown> {
    return Promise.all(this.#kills.map((kill) => kill()));
  }
}

/** The medians of the second quarter of a run and of its last, in megabytes. */
function earlyAndLate(bytes: number[]): number[] {
  const quarter = Math.ceil(bytes.length / 4);
  return [bytes.slice(quarter, 2 * quarter), bytes.slice(-quarter)].map((part) => median(part) / 1e6);
}

function printResults(
  seconds: number,
  crews: Crew[],
  shares: [string, number][][],
  resident: number[],
): void {
  const row = (name: string, of: (crew: Crew) => number): (string | number)[] => [name, ...crews.map(of)];
  printTable(
    `Soak of ${seconds} s`,
    ['Measure', `${WORKERS} threads on memory`, `${WORKERS} processes on files`],
    [
      row('Workers killed and replaced', ({ killed }) => killed),
      row('Calls on the table', ({ limiters: { table } }) => table.stats().allowed + table.stats().denied),
      ...shares[0].map(([name], index) => [
        `Admitted, as a share of the ${name} bound`,
        ...shares.map((each) => `${(each[index][1] * 100).toFixed(1)}%`),
      ]),
      row('Table in the second quarter (MB)', ({ tableBytes }) => earlyAndLate(tableBytes)[0]),
      row('Table in the last quarter (MB)', ({ tableBytes }) => earlyAndLate(tableBytes)[1]),
      ['Resident in the second quarter (MB)', resident[0], ''],
      ['Resident in the last quarter (MB)', resident[1], ''],
    ],
  );
}

async function soak(seconds: number, folder: string): Promise<void> {
  const crews = [new Crew(startThread), new Crew(processStarter(folder), folder)];
  const residents: number[] = [];
  for (const end = performance.now() + seconds * 1000; performance.now() < end; ) {
    for (let kill = 0; kill < 2; kill++) {
      await setTimeout(400);
      await Promise.all(crews.map((crew) => crew.replaceOne()));
    }
    for (const crew of crews) {
      crew.check();
      crew.changeSpeed(0.5 + Math.random());
    }
    residents.push(residentBytes());
  }
  const shares = crews.map((crew) => crew.sharesOfBounds());
  await Promise.all(crews.map((crew) => crew.stop()));

  const resident = earlyAndLate(residents);
  printResults(seconds, crews, shares, resident);
  for (const [name, share] of shares.flat()) assert(share > 0.1, `The ${name} limit was hardly used`);
  assert.equal(readdirSync(folder).length, Object.keys(crews[1].limiters).length, 'Files have added up');
  assert(resident[1] <= resident[0] * 1.1, 'Memory is not level');
  for (const [early, late] of crews.map(({ tableBytes }) => earlyAndLate(tableBytes))) {
    // Groups never merge, so a table creeps up to the size of the worst burst that each part of it has met.
    assert(late <= early * 1.5, 'A table is not level');
  }
}

const seconds = Number(process.argv[2] ?? 600);
assert(seconds >= 10, 'Give the length of the soak in seconds, 10 or more');
const folder = mkdtempSync(join(tmpdir(), 'atomic-bucket-'));
process.on('exit', () => rmSync(folder, { recursive: true }));
await soak(seconds, folder);
