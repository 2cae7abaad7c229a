// Small lock-free building blocks.

/** A pointer under a version, so that a stalled swap fails even if the same address has come back. @inline */
export function successor(versioned: u64, address: usize): u64 {
  return (((versioned >> 32) + 1) << 32) | address;
}

/** Takes the top item off a stack whose items are linked at the offset `link`; 0 if it is empty. */
export function pop(stack: usize, link: usize): usize {
  while (true) {
    const top = atomic.load<u64>(stack);
    const item = top as usize;
    if (!item) return 0;
    if (atomic.cmpxchg<u64>(stack, top, successor(top, atomic.load<u32>(item + link))) === top) return item;
  }
}

/** Tries once to put the linked items from `first` to `last` on a stack. @inline */
export function tryPush(stack: usize, link: usize, first: usize, last: usize): bool {
  const top = atomic.load<u64>(stack);
  atomic.store<u32>(last + link, top as u32);
  return atomic.cmpxchg<u64>(stack, top, successor(top, first)) === top;
}

/** Raises a shared number to at least `value`. */
export function raise<T>(address: usize, value: T): void {
  let seen = atomic.load<T>(address);
  while (seen < value) {
    const before = atomic.cmpxchg<T>(address, seen, value);
    if (before === seen) return;
    seen = before;
  }
}
