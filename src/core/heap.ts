/** Something that can be in one heap at a time. */
export interface HeapItem {
  /** Where it is in its heap, or -1 if it is in none. Only the heap sets it. */
  heapIndex: number;
}

/** A binary heap whose items know their places, so that any of them can leave in logarithmic time. */
export class Heap<Item extends HeapItem> {
  #items: Item[] = [];
  readonly #goesBefore: (one: Item, other: Item) => boolean;

  constructor(goesBefore: (one: Item, other: Item) => boolean) {
    this.#goesBefore = goesBefore;
  }

  get size(): number {
    return this.#items.length;
  }

  get first(): Item | undefined {
    return this.#items.length === 0 ? undefined : this.#items[0];
  }

  add(item: Item): void {
    item.heapIndex = this.#items.length;
    // Most heaps only ever hold one item, and `push` would make room for 17.
    if (item.heapIndex === 0) this.#items = [item];
    else this.#items.push(item);
    this.reorder(item);
  }

  remove(item: Item): void {
    const last = this.#items.pop() as Item;
    if (last !== item) {
      this.#put(last, item.heapIndex);
      this.reorder(last);
    }
    item.heapIndex = -1;
  }

  /** Moves an item to its place, after its order has changed. */
  reorder(item: Item): void {
    const items = this.#items;
    let index = item.heapIndex;
    while (index > 0 && this.#goesBefore(item, items[(index - 1) >> 1])) {
      this.#put(items[(index - 1) >> 1], index);
      index = (index - 1) >> 1;
    }
    for (let child = 2 * index + 1; child < items.length; child = 2 * index + 1) {
      if (child + 1 < items.length && this.#goesBefore(items[child + 1], items[child])) child++;
      if (!this.#goesBefore(items[child], item)) break;
      this.#put(items[child], index);
      index = child;
    }
    this.#put(item, index);
  }

  /** Adds up `amount` over the items at the front for which `counts` holds. It visits no others. */
  sumFront(counts: (item: Item) => boolean, amount: (item: Item) => number, index = 0): number {
    if (index >= this.#items.length || !counts(this.#items[index])) return 0;
    const below = this.sumFront(counts, amount, 2 * index + 1) + this.sumFront(counts, amount, 2 * index + 2);
    return amount(this.#items[index]) + below;
  }

  #put(item: Item, index: number): void {
    this.#items[index] = item;
    item.heapIndex = index;
  }
}
