// Runs a scenario under one seed after another, and checks the promises after each.

import { take, tick } from '../scenarios/calls.js';
import { audit, firstGroupVersion } from './audit.js';
import { GUARDS } from './guards.js';
import { checkHistory } from './history.js';
import { Contention, Schedule } from './schedule.js';
import { check, Violation } from './violation.js';

/** The first seeds also show which addresses the threads contend for. */
const LEARNING_SEEDS = 100;
/** More than any bucket of a scenario holds. */
const MOST_TOKENS = 8;

/** Takes all that the gates have left, now and after each further tick, so that the history shows any error. */
function drain(world, gates, ticks) {
  // The main thread takes over the cell of one that was killed, with its drafts.
  if (world.stopped) world.main.cell = world.main.kernel.claimCell(world.limiter, world.threads.length + 1);
  for (let left = ticks; left >= 0; left--) {
    for (const gate of gates) {
      world.schedule.startAlone();
      for (let tokens = 0; tokens < MOST_TOKENS && world.callAlone(take(gate)); tokens++);
    }
    if (left > 0) world.callAlone(tick);
  }
}

function runOnce(world, { limit, groups, threads, ticks = 0, watch, ticksAfter = 0 }, seed) {
  world.restore();
  const version = firstGroupVersion(world);
  world.schedule.race(world, threads, ticks, seed);
  // Two inserts that could undo each other would be a livelock, which a fair schedule soon gets out of.
  const inserts = firstGroupVersion(world) - version;
  check(groups !== 1 || inserts <= threads.flat().length, 'There were more inserts than calls');
  audit(world);
  drain(world, watch, ticksAfter);
  if (world.stopped) audit(world);
  for (const gate of watch) checkHistory(world.history, gate, limit);
}

function describeEvent({ call, thread, start, end, startTime, endTime, answer }) {
  const { verb, ...given } = call;
  const when = `moments ${start}-${end}, ticks ${startTime}-${endTime}`;
  return `  thread ${thread}, ${when}: ${verb} ${JSON.stringify(given)} -> ${answer ?? 'stopped for good'}`;
}

/** Yields each broken promise in `seeds` runs, with its seed and the calls that led to it. */
export function* explore(world, scenario, seeds, guardOff) {
  const contention = new Contention();
  world.switchedOff = [];
  world.prepare(scenario);
  world.switchedOff = [scenario.assumes, guardOff].map((guard) => Object.keys(GUARDS).indexOf(guard));
  world.schedule = new Schedule(contention);
  const callsBefore = world.history.length;
  for (let seed = 1; seed <= seeds; seed++) {
    contention.isLearning = seed <= LEARNING_SEEDS;
    try {
      runOnce(world, scenario, seed);
    } catch (error) {
      if (!(error instanceof Violation || error instanceof WebAssembly.RuntimeError)) throw error;
      yield [`Seed ${seed}: ${error.message}`, ...world.history.slice(callsBefore).map(describeEvent)].join(
        '\n',
      );
    }
  }
}
