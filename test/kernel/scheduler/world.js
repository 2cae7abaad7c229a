// One limiter in a small memory, the threads that call it, and a record of what they were answered.
import { CHUNK_BYTES, GRANTED, LINE } from '../../../assembly/contract.ts';
import { CROWDED, HEAP_USED } from '../../../assembly/layout.ts';
import { amountsOf, nanoseconds, STACK_BYTES, STEPS_PER_TOKEN, Thread } from './thread.js';

const [HEAP_BYTES, DIRECTORY, SHARED_DEBTS, AREA, STACKS] = [2048, 6144, 6400, 7424, 16384];
const [MAX_DEPTH, SHARED_DEBT_COUNT] = [4, 64];
/** Three that race, and one that makes the calls before and after the race. */
const THREADS = 4;
/** The start of every fixed window that the scenarios use. */
const FIRST_TICK = 120;

export class World {
  memory = new WebAssembly.Memory({ initial: 1, maximum: 1, shared: true });
  words = new Int32Array(this.memory.buffer);
  longs = new BigInt64Array(this.memory.buffer);
  /** The numbers of the guards that are switched off. */
  switchedOff = [];
  /** Decides where threads stop. With none, each call runs to its end. */
  schedule = undefined;
  /** The thread that has been stopped for good, if one has. */
  stopped = undefined;
  time = FIRST_TICK;
  history = [];
  /** Counts the starts and ends of calls, to put them in order. */
  #moment = 0;
  #saved;

  constructor(module) {
    this.threads = Array.from(
      { length: THREADS },
      (_, index) => new Thread(this, module, index + 1, STACKS + index * STACK_BYTES),
    );
    [this.main, ...this.racers] = this.threads;
  }

  stopsAt(thread, site, address, isWrite) {
    return this.schedule?.stopsAt(thread, site, address, isWrite) ?? false;
  }

  /** Makes the scenario's limiter, makes the calls that come before the race, and saves the result. */
  prepare({ limit, groups = 0, recordChunks = 8, before = [] }) {
    const { kernel } = this.main;
    Object.assign(this, { limit, isTable: groups > 0, time: FIRST_TICK, history: [], stopped: undefined });
    this.schedule = undefined;
    this.words.fill(0);
    this.main.restart();
    kernel.prepareHeap(HEAP_BYTES);
    kernel.useArea(AREA, groups + recordChunks, groups, recordChunks);
    if (this.isTable) {
      kernel.useDirectory(DIRECTORY, MAX_DEPTH, SHARED_DEBTS, SHARED_DEBT_COUNT);
      kernel.prepareTable(0n, 0n, 1000);
    }
    this.limiter = kernel.allocateLimiter();
    const scale = limit.form === LINE ? STEPS_PER_TOKEN : 1;
    // The limiter is old, so that a word from before any capacity was full.
    kernel.prepareLimiter(this.limiter, limit.form, scale, limit.capacity, 0, nanoseconds(0));
    kernel.prepareLimit(this.limiter, ...amountsOf(limit));
    this.cells = this.threads.map(({ name }) => kernel.claimCell(this.limiter, name));
    this.heapBeforeLimits = this.words[HEAP_USED / 4];
    this.main.cell = this.cells[0];
    for (const call of before) this.callAlone(call);
    const words = this.words.slice(0, (AREA + (groups + recordChunks) * CHUNK_BYTES) / 4);
    this.#saved = { words, time: this.time, history: this.history };
  }

  restore() {
    this.words.set(this.#saved.words);
    this.time = this.#saved.time;
    this.history = [...this.#saved.history];
    this.stopped = undefined;
    for (const [index, thread] of this.threads.entries()) {
      thread.restart();
      thread.cell = this.cells[index];
    }
  }

  /** The sum of one counter over all cells. */
  total(counter) {
    return this.cells.reduce((sum, cell) => sum + this.words[(cell + counter) / 4], 0);
  }

  /** Makes a call and records it. It yields whenever the thread is stopped. */
  *call(thread, call) {
    if (call.verb === 'tick') return this.time++;
    const previous = thread.event;
    const event = {
      call,
      thread: thread.name,
      start: this.#moment++,
      startTime: this.time,
      end: Infinity,
      endTime: Infinity,
      answer: undefined,
      isCrowded: false,
      isInstant: false,
    };
    this.history.push(event);
    thread.event = event;
    event.answer = yield* thread[call.verb](call);
    event.end = this.#moment++;
    event.endTime = this.time;
    event.isCrowded = this.total(CROWDED) > 0;
    event.isInstant = call.verb === 'undo' && previous.startTime === this.time;
    return event.answer;
  }

  /** Makes a call on the main thread while no other is running, and says whether it was granted. */
  callAlone(call) {
    return this.call(this.main, call).next().value === GRANTED;
  }
}
