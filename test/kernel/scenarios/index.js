// The races. A scenario has:
//   limit         the limiter's limit
//   groups        how many groups its table may have; with none, it is a single bucket
//   recordChunks  how many chunks of four nodes its records may have
//   before        the calls that set the scene
//   threads       the calls of each thread that races
//   ticks         how many ticks pass during the race
//   watch         the gates whose answers are checked, and which are drained afterwards
//   ticksAfter    how many ticks pass while they are drained
//   assumes       a guard that is off throughout
//   seeds         how many runs it gets, if the usual number is too few to meet its rarest race about ten times
//   guards        those without which the scenario must fail
import { BLOCKS } from './blocks.js';
import { RECORDS } from './records.js';
import { TABLE } from './table.js';
import { VERBS } from './verbs.js';

export const SCENARIOS = { ...TABLE, ...VERBS, ...RECORDS, ...BLOCKS };
