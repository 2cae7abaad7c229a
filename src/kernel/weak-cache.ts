/** A map that does not keep its values alive. */
export class WeakCache<Key, Value extends object> {
  readonly #entries = new Map<Key, WeakRef<Value>>();
  readonly #cleanup = new FinalizationRegistry<Key>((key) => {
    if (this.#entries.get(key)?.deref() === undefined) this.#entries.delete(key);
  });

  obtain(key: Key, make: () => Value): Value {
    let value = this.#entries.get(key)?.deref();
    if (value === undefined) {
      value = make();
      this.#entries.set(key, new WeakRef(value));
      this.#cleanup.register(value, key);
    }
    return value;
  }
}

/** Tells shared memories and threads apart. It need not be secret, and `node:crypto` is slow to load. */
export function randomId(): number {
  return 1 + Math.floor(Math.random() * 2 ** 52);
}
