const FREE = 0;
const HELD = 1;
const CONTENDED = 2;
/** A holder is gone in tens of nanoseconds, so a short spin usually saves a sleep. */
const SPINS = 100;

/** Locks the three-state futex mutex in `state[0]`: no system call unless a thread has to sleep. */
export function lock(state: Int32Array): void {
  if (Atomics.compareExchange(state, 0, FREE, HELD) === FREE) return;
  for (let spin = 0; spin < SPINS; spin++) {
    if (Atomics.load(state, 0) === FREE && Atomics.compareExchange(state, 0, FREE, HELD) === FREE) return;
  }
  while (Atomics.exchange(state, 0, CONTENDED) !== FREE) Atomics.wait(state, 0, CONTENDED);
}

export function unlock(state: Int32Array): void {
  if (Atomics.exchange(state, 0, FREE) === CONTENDED) Atomics.notify(state, 0, 1);
}
