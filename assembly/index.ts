// The kernel's exports. The build writes their types for the facade.
export { denyRun, stageIntegers, stageText, takeRun } from './bucket/batch';
export {
  consumeKey,
  consumeSingle,
  findSingle,
  offerKey,
  offerSingle,
  takeKey,
  takeSingle,
} from './bucket/take';
export {
  areGlobalsIntact,
  areGroupsSound,
  areSharedDebtsSound,
  beginCheck,
  finishCheck,
  isDirectorySound,
  isUnusedAreaBlank,
} from './file/check';
export { useOldLimit } from './file/convert';
export { beginExport, exportEntries, exportLosses, exportPausedLimits, exportSingle } from './file/export';
export { importCounts, importEntries } from './file/import';
export { useSource } from './file/source';
export {
  areCellsIntact,
  cellAfter,
  copyStoredLimit,
  isLimiterIntact,
  ownerOf,
  replaceOwner,
  useCopiedLimit,
} from './file/stored-limiter';
export { adjust, undo } from './gate/adjust';
export { book, decide, useClaim } from './gate/decide';
export { findOwn } from './gate/find-own';
export { nameThread } from './gate/load';
export { notePausedLimit, pausedLimit } from './gate/paused-limits';
export { holdTurn } from './gate/turn';
export {
  allocateLimiter,
  findLimit,
  limitVersion,
  prepareLimit,
  prepareLimiter,
  proposeLimit,
  readLimit,
  reportLimit,
  shiftClock,
} from './limit';
export { useArea } from './memory/area';
export { claimCell, countCall, reportCounts } from './memory/cells';
export { prepareHeap } from './memory/heap';
export { clearTable } from './table/clear';
export { hasTable, prepareTable, tableBytes, useDirectory } from './table/directory';
export {
  absorbText,
  findHashed,
  findInteger,
  findShortText,
  findText,
  fingerprintHigh,
  fingerprintLow,
} from './table/keys';
export { useWindow } from './window/fixed';
