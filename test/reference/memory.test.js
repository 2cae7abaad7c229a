import { test } from 'vitest';
import { expectAgreement, SUBJECTS } from './play.js';
import { VERBS } from './programs.js';
import { onManualClock, onSystemClocks } from './worlds.js';

test.each(Object.keys(SUBJECTS))('in memory, the model agrees with %s', (kind) =>
  expectAgreement(SUBJECTS[kind], onManualClock, 300),
);

test('in memory, the model agrees with plans while the wall clock steps', () =>
  expectAgreement(SUBJECTS.plans, onSystemClocks, 200, { verbs: { ...VERBS, stepWallClock: 3 } }));
