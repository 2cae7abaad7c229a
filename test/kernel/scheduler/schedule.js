// Chooses, from a seed, where each thread stops and which runs next.
import { tick } from '../scenarios/calls.js';
import { randomFrom } from './random.js';
import { check } from './violation.js';

/** A call that makes this many accesses while no other thread runs is waiting for one, or going in circles. */
const MOST_ACCESSES_ALONE = 5000;
const MOST_SITES = 4096;

/** Which 8-byte words one thread writes and another uses. The order of other accesses changes nothing. */
export class Contention {
  #users = new Uint8Array(8192);
  #isWritten = new Uint8Array(8192);
  isLearning = true;

  note(thread, address, isWrite) {
    if (!this.isLearning) return;
    this.#users[address >> 3] |= 1 << thread.name;
    this.#isWritten[address >> 3] |= isWrite;
  }

  has(address) {
    const users = this.#users[address >> 3];
    return this.#isWritten[address >> 3] === 1 && (users & (users - 1)) !== 0;
  }
}

/**
 * The odds of a stop at a contended access: first while no call is stalled, then while one is. Most races need
 * one thread to stall while another runs a long way, and some need many short turns.
 */
const STYLES = [
  [0.2, 0.02],
  [0.1, 0.04],
  [0.1, 0],
  [0.2, 0.2],
];
/** The odds of a stop just after a write to the word that a stalled thread is about to use. */
const ODDS_AFTER_CONFLICT = 0.3;
/** In a run that may kill a thread, the odds of doing so just after a contended write. */
const ODDS_OF_KILL = 0.15;

export class Schedule {
  #contention;
  #random;
  #style;
  #isRacing = false;
  #mayKill = false;
  #kills = false;
  /** For each thread that is stalled in a call, the address of its next access. */
  #stalled = new Map();
  /** The contended address that the running thread wrote in its last access, if it did. */
  #written = undefined;
  #accessesAlone = 0;
  /** How often the running call has passed each site since it started or was last stopped. */
  #visits = new Uint16Array(MOST_SITES);
  #visited = [];

  constructor(contention) {
    this.#contention = contention;
  }

  startAlone() {
    this.#accessesAlone = 0;
    while (this.#visited.length > 0) this.#visits[this.#visited.pop()] = 0;
  }

  /** Whether the thread stops before this access. A reading of a clock has no address. */
  stopsAt(thread, site, address, isWrite) {
    check(++this.#accessesAlone < MOST_ACCESSES_ALONE, 'A call does not end');
    if (!this.#isRacing) return false;
    if (address !== undefined) this.#contention.note(thread, address, isWrite);
    const isContended = address === undefined || this.#contention.has(address);
    const stops = this.#stopsAfterWrite() || (isContended && this.#stopsBefore(site, isWrite));
    this.#written = isContended && isWrite && !stops ? address : undefined;
    if (stops) this.#stalled.set(thread, address);
    return stops;
  }

  #stopsAfterWrite() {
    if (this.#written === undefined) return false;
    this.#kills = this.#mayKill && this.#random() < ODDS_OF_KILL;
    if (this.#kills) return true;
    return [...this.#stalled.values()].includes(this.#written) && this.#random() < ODDS_AFTER_CONFLICT;
  }

  /** Repeats of a site count for less, or loops would get most of the stops. */
  #stopsBefore(site, isWrite) {
    const index = site & (MOST_SITES - 1);
    this.#visited.push(index);
    const odds = this.#style[Math.min(this.#stalled.size, 1)] * (isWrite ? 1.5 : 1);
    return this.#random() * ++this.#visits[index] < odds;
  }

  *#program(world, thread, calls) {
    for (const call of calls) {
      this.startAlone();
      yield* world.call(thread, call);
      if (call !== calls.at(-1) && this.#random() < 0.3) yield;
    }
  }

  /** Runs each list of calls on a thread, beside the passing of time. In some runs one thread is stopped for good. */
  race(world, programs, ticks, seed) {
    const running = programs.map((calls, index) => {
      const thread = world.racers[index];
      return { thread, steps: this.#program(world, thread, calls) };
    });
    for (let left = ticks; left > 0; left--) running.push({ steps: world.call(undefined, tick) });
    this.#random = randomFrom(seed);
    this.#style = STYLES[seed % STYLES.length];
    this.#mayKill = this.#random() < 0.25;
    this.#stalled.clear();
    this.#isRacing = true;
    for (let last = -1; running.length > 0; ) {
      // Another thread goes next, if there is one.
      const others = last < 0 ? running.length : running.length - 1;
      last = (last + 1 + Math.floor(this.#random() * others)) % running.length;
      const { thread, steps } = running[last];
      this.startAlone();
      this.#stalled.delete(thread);
      this.#written = undefined;
      this.#kills = false;
      const { done } = steps.next();
      if (this.#kills) [world.stopped, this.#mayKill] = [thread, false];
      if (done || this.#kills) {
        running.splice(last, 1);
        last = -1;
      }
    }
    this.#isRacing = false;
  }
}
