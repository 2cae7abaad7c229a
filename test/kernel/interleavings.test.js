// Runs the real kernel through seeded interleavings. docs/kernel.md explains how.
import { beforeAll, describe, expect, test } from 'vitest';
import { MODELS } from '../model/guards.js';
import { SCENARIOS } from './scenarios/index.js';
import { randomScenario } from './scenarios/random.js';
import { buildTestKernel } from './scheduler/build.js';
import { explore } from './scheduler/explore.js';
import { GUARDS } from './scheduler/guards.js';
import { World } from './scheduler/world.js';

/** Multiplies the number of runs, for a longer search after a change to the kernel. */
const EFFORT = Number(process.env.KERNEL_EFFORT ?? 1);
const TIMEOUT = { timeout: 60_000 * EFFORT };
const USUAL_SEEDS = 4000;

let world;
beforeAll(async () => {
  world = new World(await buildTestKernel());
}, 180_000);

function firstViolation(scenario, guardOff) {
  return explore(world, scenario, (scenario.seeds ?? USUAL_SEEDS) * EFFORT, guardOff).next().value;
}

describe.each(Object.entries(SCENARIOS))('%s', (_, scenario) => {
  test('keeps the promises', TIMEOUT, () => {
    expect(firstViolation(scenario)).toBeUndefined();
  });

  test.each(scenario.guards)('breaks one with %s', TIMEOUT, (guard) => {
    expect(firstViolation(scenario, guard)).toMatch(/^Seed \d+: /);
  });
});

test('random calls in a full group keep the promises', TIMEOUT, () => {
  for (let seed = 1; seed <= 150 * EFFORT; seed++) {
    const [violation] = explore(world, randomScenario(seed), 150);
    expect(violation, `Scenario ${seed}`).toBeUndefined();
  }
});

test('every guard is taken out somewhere, and all that the Spin models need are among them', () => {
  const takenOut = new Set(
    Object.values(SCENARIOS).flatMap(({ guards, assumes = [] }) => guards.concat(assumes)),
  );
  const inModels = Object.values(MODELS).flatMap((scenarios) =>
    Object.values(scenarios).flatMap(Object.keys),
  );
  expect(takenOut).toEqual(new Set(Object.keys(GUARDS)));
  expect([...takenOut]).toEqual(expect.arrayContaining(inModels));
});
