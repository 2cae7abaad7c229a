// A simulated thread: an instance of the test kernel, and the facade's retry loops around it.
// The loops are generators, which yield whenever the scheduler stops the thread.
import * as contract from '../../../assembly/contract.ts';
import { THREAD_MODULE } from '../../../src/kernel/generated/binaries.ts';
import { slopeOf } from '../../../src/kernel/slope.ts';

const { CLAIMS, DESCRIBES, FIXED, GRANTED, LINE, NEEDS_TIME, NOT_PLAIN, RETRY, TAKES, UNTIMED } = contract;

/** Time passes in ticks. A bucket of rate 1 gains one token a tick. */
const TICK_MS = 1000;
export const STEPS_PER_TOKEN = 1000;
export const nanoseconds = (ticks) => BigInt(ticks * TICK_MS * 1e6);
export const milliseconds = (ticks) => ticks * TICK_MS;

/** Where Asyncify keeps the stack of a thread that has been stopped. */
export const STACK_BYTES = 8192;
/** The kernel's accesses have sites from 0 up. These are the facade's readings of the clocks. */
const [MONOTONIC_SITE, WALL_SITE] = [-1, -2];

const scratchModule = new WebAssembly.Module(Buffer.from(THREAD_MODULE, 'base64'));

/** The low half of a fingerprint is the key itself, so odd keys move in the first split. */
const highHalf = (key) => Math.imul(key, 0x9e3779b1);
const fingerprintOf = (key) => (BigInt(highHalf(key)) << 32n) | BigInt(key);
/** Leaves the low half alone, so a key's own limit is in the same group as the key. */
const OWN_IDENTITY = 1n << 20n;

/** The arguments of `prepareLimit` and `proposeLimit`. */
export function amountsOf({ form, capacity, rate, per }) {
  const slope = form === LINE ? slopeOf({ rate, per: TICK_MS }, STEPS_PER_TOKEN) : [0n, 0];
  return [capacity, rate, milliseconds(per), 0, ...slope];
}

export class Thread {
  cell = 0;
  #isUnwinding = false;
  #isRewinding = false;
  /** The end of the fixed window that the kernel was told of last, and its length. */
  #window = { end: 0, length: 0 };

  /** `world` has the memory, the limiter, the time and the choice of when to stop. Names start at 1. */
  constructor(world, module, name, stack) {
    this.world = world;
    this.name = name;
    this.stack = stack;
    this.scratch = new WebAssembly.Instance(scratchModule).exports;
    this.results = new Float64Array(this.scratch.memory.buffer, contract.RESULTS, contract.RESULT_COUNT);
    this.kernel = new WebAssembly.Instance(module, {
      env: { memory: world.memory },
      scratch: this.scratch,
      facade: {
        wallClock: () => milliseconds(world.time),
        monotonicClock: () => nanoseconds(world.time),
        windowEnd: (ahead) => this.#window.end + ahead * this.#window.length,
        hasEnded: (owner) => owner === world.stopped?.name,
        grow: () => false,
      },
      test: {
        isOff: (guard) => world.switchedOff.includes(guard),
        access: (site, address, isWrite) => this.#access(site, address, isWrite),
      },
    }).exports;
  }

  /** Makes it a thread that has never called the kernel. */
  restart() {
    this.#isUnwinding = this.#isRewinding = false;
    this.kernel.asyncify_stop_rewind();
    this.kernel.resetGlobals();
    this.kernel.nameThread(this.name);
  }

  #access(site, address, isWrite) {
    if (this.#isRewinding) {
      this.#isRewinding = false;
      this.kernel.asyncify_stop_rewind();
    } else if (this.world.stopsAt(this, site, address, isWrite)) {
      this.#isUnwinding = true;
      this.world.words[this.stack / 4] = this.stack + 8;
      this.world.words[this.stack / 4 + 1] = this.stack + STACK_BYTES;
      this.kernel.asyncify_start_unwind(this.stack);
    }
  }

  /** Calls the kernel through `enter`, and again after each stop, to carry on. */
  *#run(enter) {
    for (;;) {
      const answer = enter();
      if (!this.#isUnwinding) return answer;
      this.#isUnwinding = false;
      this.kernel.asyncify_stop_unwind();
      yield;
      this.#isRewinding = true;
      this.kernel.asyncify_start_rewind(this.stack);
    }
  }

  *#readClock() {
    if (this.world.stopsAt(this, MONOTONIC_SITE)) yield;
    return nanoseconds(this.world.time);
  }

  *#useWindow({ form, per }) {
    if (form !== FIXED) return;
    if (this.world.stopsAt(this, WALL_SITE)) yield;
    const { time } = this.world;
    const [start, length] = [milliseconds(time - (time % per)), milliseconds(per)];
    this.#window = { end: start + length, length };
    this.kernel.useWindow(milliseconds(time), start, start + length);
  }

  #find({ key, own }) {
    const { kernel, cell } = this;
    const { limiter } = this.world;
    if (key === undefined) return this.#run(() => kernel.findSingle(limiter, cell));
    if (own === undefined) return this.#run(() => kernel.findHashed(limiter, cell, key, highHalf(key)));
    const { form, capacity, rate, per } = own;
    return this.#run(() =>
      kernel.findOwn(
        limiter,
        cell,
        key,
        highHalf(key),
        OWN_IDENTITY,
        form,
        capacity,
        rate / TICK_MS,
        milliseconds(per),
      ),
    );
  }

  /** As `MemoryGate.run`: finds the word, reads the clocks and calls `verb`, until no other thread gets in first. */
  *#onGate(call, verb) {
    for (;;) {
      yield* this.#find(call);
      yield* this.#useWindow(call.own ?? this.world.limit);
      const time = yield* this.#readClock();
      const answer = yield* this.#run(() => verb(time));
      if (answer !== RETRY) return answer;
    }
  }

  /** As `MemoryGate.decide`. It keeps what an undo needs. */
  *#decide(call, flags) {
    const { kernel } = this;
    const limit = call.own ?? this.world.limit;
    for (;;) {
      yield* this.#find(call);
      yield* this.#useWindow(limit);
      let time = 0n;
      let answer = NEEDS_TIME;
      if (limit.form === FIXED)
        answer = yield* this.#run(() => kernel.decide(call.amount, flags | UNTIMED, 0n));
      if (answer === NEEDS_TIME) {
        time = yield* this.#readClock();
        answer = yield* this.#run(() => kernel.decide(call.amount, flags, time));
      }
      this.lastTake = { isGranted: answer === GRANTED, time, ticket: this.results[5] };
      if (answer !== RETRY) return answer;
    }
  }

  // The verbs. Each takes a call from scenarios/calls.js, and returns one of the kernel's answers.

  *take(call) {
    const take = call.key === undefined ? this.kernel.takeSingle : this.kernel.takeKey;
    const answer = yield* (call.own ?? this.world.limit).form === LINE
      ? this.#onGate(call, (time) => take(call.amount, time))
      : this.#decide(call, contract.PLAIN_TAKE);
    return answer === NOT_PLAIN ? yield* this.#decide(call, TAKES | DESCRIBES) : answer;
  }

  /** As `takeMany`, for a run of one key. */
  *takeInBatch(call) {
    const { kernel, scratch } = this;
    scratch.setBatchKey(0, fingerprintOf(call.key));
    yield* this.#run(() => kernel.findLimit(this.world.limiter, this.cell));
    const before = yield* this.#readClock();
    if (yield* this.#run(() => kernel.takeRun(0, 1, call.amount, before))) return GRANTED;
    const after = yield* this.#readClock();
    return (yield* this.#run(() => kernel.denyRun(after))) ? contract.SHORT : yield* this.take(call);
  }

  takeAsWaiter(call) {
    this.kernel.useClaim(milliseconds(call.waited), 0);
    return this.#decide(call, TAKES | DESCRIBES | CLAIMS);
  }

  takeToUndo(call) {
    return this.#decide(call, TAKES | DESCRIBES);
  }

  *undo(call) {
    const { isGranted, time: takenAt, ticket } = this.lastTake;
    if (!isGranted) return contract.SHORT;
    return yield* this.#onGate(call, (time) =>
      this.kernel.undo(call.amount, takenAt, ticket, call.isLate, time),
    );
  }

  peek(call) {
    return this.#decide(call, DESCRIBES);
  }

  adjust(call) {
    const isTime = call.how === contract.BLOCK || call.how === contract.PAUSE;
    const amount = isTime ? milliseconds(call.amount) : call.amount;
    return this.#onGate(call, (time) => this.kernel.adjust(call.how, amount, time));
  }

  holdTurn(call) {
    this.kernel.useClaim(milliseconds(call.waited), 0);
    return this.#onGate(call, (time) => this.kernel.holdTurn(milliseconds(call.amount), time));
  }

  *clear() {
    yield* this.#run(() => this.kernel.clearTable(this.cell));
    return GRANTED;
  }

  /** As `Core.reconfigure`. */
  *reconfigure({ limit }) {
    const amounts = amountsOf(limit);
    do yield* this.#settle();
    while (!(yield* this.#run(() => this.kernel.proposeLimit(...amounts))));
    yield* this.#settle();
    return GRANTED;
  }

  *#settle() {
    for (;;) {
      yield* this.#run(() => this.kernel.findLimit(this.world.limiter, this.cell));
      const time = yield* this.#readClock();
      if (yield* this.#run(() => this.kernel.readLimit(time))) return;
    }
  }
}
