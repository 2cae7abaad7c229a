// What evicted quotas and own limits had spent. It does for them what a group's floor does for the table's
// token bucket: a key that has no word starts from here, so that eviction frees nobody.
//
// Each entry serves a few keys, and says: as of this time, up to so many tokens were spent. Every limit
// recovers from that at its own pace, so a slow limit's debt holds up a fast one only briefly.
import { SHARED_DEBT_BYTES } from '../contract';
import { DEBT, EVICTED_AT, HAS_SHARED_DEBTS, SHARED_DEBT_MASK, SHARED_DEBTS } from '../layout';
import { raise } from '../memory/atomics';

const SECOND: f64 = 1e9;

/** @inline */
function entryOf(fingerprint: u64): usize {
  return (
    load<u32>(SHARED_DEBTS) + (((fingerprint >> 32) as u32) & load<u32>(SHARED_DEBT_MASK)) * SHARED_DEBT_BYTES
  );
}

/** @inline */
function tokensIn(debt: u64, time: i64): f32 {
  return ((debt >> 32) as f64) * SECOND > (time as f64) ? reinterpret<f32>(debt as u32) : 0;
}

/** Notes that a key which is losing its word has spent `tokens`, and would have been full at the time `fullAt`. */
export function shareDebt(fingerprint: u64, tokens: f64, fullAt: f64, time: i64): void {
  const entry = entryOf(fingerprint);
  atomic.store<u32>(HAS_SHARED_DEBTS, 1);
  // The time goes first, so that whoever sees the tokens sees a time at least as late.
  raise<i64>(entry + EVICTED_AT, time);
  const roundedUp = reinterpret<u32>(tokens as f32) + u32((tokens as f32 as f64) < tokens);
  const endSeconds = min(ceil(max(fullAt, 0) / SECOND), u32.MAX_VALUE as f64) as u64;
  while (true) {
    const debt = atomic.load<u64>(entry, DEBT);
    const larger =
      (max(debt >> 32, endSeconds) << 32) | max(reinterpret<u32>(tokensIn(debt, time)), roundedUp);
    if (atomic.cmpxchg<u64>(entry, debt, larger, DEBT) === debt) return;
  }
}

/** @inline */
export function hasSharedDebts(): bool {
  return atomic.load<u32>(HAS_SHARED_DEBTS) !== 0;
}

/** The tokens that a key with no word must be taken to have spent, as of `sharedDebtTime`. @inline */
export function sharedDebt(fingerprint: u64, time: i64): f64 {
  if (!hasSharedDebts()) return 0;
  return tokensIn(atomic.load<u64>(entryOf(fingerprint), DEBT), time) as f64;
}

/** It stays true after the debt has ended, since a key that started from the debt may feel it for longer. */
export function hasHadSharedDebt(fingerprint: u64): bool {
  return hasSharedDebts() && atomic.load<u64>(entryOf(fingerprint), DEBT) !== 0;
}

export function sharedDebtTime(fingerprint: u64): i64 {
  return atomic.load<i64>(entryOf(fingerprint), EVICTED_AT);
}

export function clearSharedDebts(): void {
  if (!hasSharedDebts()) return;
  for (let index: u32 = 0; index <= load<u32>(SHARED_DEBT_MASK); index++) {
    const entry = entryOf((index as u64) << 32);
    if (atomic.load<u64>(entry, DEBT)) atomic.store<u64>(entry, 0, DEBT);
  }
}
