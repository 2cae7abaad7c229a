import { caseResult } from '../lib/isolate.js';
import { residentBytes } from '../lib/time.js';
import { newTable } from './key-stores.js';

const TABLES = 500;

function filledTable(): object {
  const table = newTable(1000);
  for (let key = 0; key < 1000; key++) table.tryAcquire(key);
  return table;
}

filledTable();
const before = residentBytes();
const tables = Array.from({ length: TABLES }, filledTable);
caseResult((residentBytes() - before) / tables.length);
