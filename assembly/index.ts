// The kernel's exports. `src/kernel/exports.ts` gives their types on the other side.
export {
  book,
  cancel,
  countDenial,
  describe,
  lastTicket,
  probe,
  waitFor,
  wordAfter,
  wordBefore,
} from './booking';
export { consume, consumeKey, drain, penalize, refund, reset, take, takeKey } from './bucket';
export { claimCell, reportCounts } from './counters';
export { prepareHeap } from './heap';
export {
  allocateLimiter,
  findLimit,
  prepareLimiter,
  proposeLimit,
  proposePause,
  readLimit,
  reportLimit,
} from './limit';
export { ownStepNs, useOwnLimit } from './own-limit';
export { findPacer, preparePacer } from './pacer';
export { denyRun, stageIntegers, stageText, takeRun } from './table/batch';
export { clearTable } from './table/clear';
export { prepareTable, tableBytes } from './table/directory';
export { absorbText, findInteger, findText } from './table/find';
export { findBucket } from './word';
