// Every release must open the files that release 0.2.0 wrote, and find in them what was spent.
import { readFileSync, utimesSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { KeyedTokenBucket, Pacer, TokenBucket } from 'atomic-bucket';
import { sharedFile } from 'atomic-bucket/file';
import { beforeEach, describe, expect, test } from 'vitest';
import { KEYS, MADE_AT, OWN_LIMITS, PACER, QUOTA, TABLE } from './fixtures/format-1.mjs';
import {
  catchWarnings,
  fileOf,
  fromEarlierBoot,
  HOUR,
  headerOf,
  inodeOf,
  MINUTE,
  needingRebuild,
  newPath,
  openTable,
  stepWallClock,
  withHeader,
} from './support.js';

const SINCE_MS = HOUR + MINUTE;
const hoursToWait = ({ retryAfterMs }) => Math.round(retryAfterMs / HOUR);

/** The bytes as if they had been written earlier in this boot, as when only the package has been upgraded. */
function fromThisBoot(bytes) {
  const path = newPath();
  openTable(path, TABLE);
  const present = headerOf(readFileSync(path));
  const machineTime = BigInt(present.openedAt) - BigInt(present.timeOffset);
  const fileTime = BigInt(headerOf(bytes).openedAt) + BigInt(SINCE_MS * 1e6);
  return withHeader(bytes, { bootId: present.bootId, timeOffset: `${fileTime - machineTime}` });
}

const afterPowerCut = (bytes) => fromEarlierBoot(needingRebuild(bytes));

describe.each([
  ['in the same boot', fromThisBoot],
  ['after a restart of the machine', fromEarlierBoot],
  ['and rebuilt', afterPowerCut],
])('a file of format 1, opened an hour later %s', (_when, prepare) => {
  function open(Kind, name, options) {
    const path = fileOf(
      prepare(gunzipSync(readFileSync(new URL(`fixtures/format-1.${name}.gz`, import.meta.url)))),
    );
    utimesSync(path, new Date(MADE_AT), new Date(MADE_AT));
    const inode = inodeOf(path);
    const limiter = new Kind({ ...options, store: sharedFile(path) });
    expect(inodeOf(path) === inode, 'whether it is used in place').toBe(prepare !== afterPowerCut);
    return limiter;
  }

  beforeEach(() => {
    stepWallClock(MADE_AT + SINCE_MS - Date.now());
    const warnings = catchWarnings();
    return () => expect(warnings).toEqual([]);
  });

  test('has its keys, own limits, debts, blocks, counts and live change', () => {
    const table = open(KeyedTokenBucket, 'table', TABLE);
    expect([table.rate, table.stats().allowed]).toEqual([2, KEYS.length + OWN_LIMITS.length]);
    expect(KEYS.map((key) => table.getAvailableTokens(key))).toEqual(KEYS.map(() => 3));
    expect(OWN_LIMITS.map((limit) => table.forKey('customer', limit).getAvailableTokens())).toEqual([
      4, 3, 3, 3,
    ]);
    const waiting = [['owing', OWN_LIMITS[1]], ['banned'], ['paused'], ['paused plan', OWN_LIMITS[0]]];
    expect(waiting.map((bucket) => hoursToWait(table.forKey(...bucket).peek()))).toEqual([
      35,
      Infinity,
      2,
      4,
    ]);
  });

  test('has its single quota', () => {
    const quota = open(TokenBucket, 'quota', QUOTA);
    expect([quota.getAvailableTokens(), hoursToWait(quota.peek(4))]).toEqual([3, 23]);
  });

  test('has its pacer, half warmed up', () => {
    const pacer = open(Pacer, 'pacer', PACER);
    expect([pacer.reserve().waitMs, pacer.reserve().waitMs].map((ms) => Math.round(ms / HOUR))).toEqual([
      9, 10,
    ]);
  });
});
