/** Enough to keep a server busy. More at once would only wait inside it, and a burst would time itself out. */
const LEAST_CALLS = 4096;
/** A slow link holds calls on their way, so it gets room for this many more in each ms of its round trip. */
const CALLS_PER_MS = 100;
const MOST_CALLS = 65_536;
/** How long the quickest round trip is remembered, at the least. */
const MEMORY_MS = 10_000;

/** How many calls may be sent and not yet answered. It goes by the quickest recent round trip, which had no queue. */
export class FlowWindow {
  size = LEAST_CALLS;
  #quickestMs = Infinity;
  #quickestBeforeMs = Infinity;
  #forgetAt = 0;

  noteRoundTrip(ms: number, now: number): void {
    if (now >= this.#forgetAt) {
      this.#forgetAt = now + MEMORY_MS;
      this.#quickestBeforeMs = this.#quickestMs;
      this.#quickestMs = Infinity;
    }
    if (ms >= this.#quickestMs) return;
    this.#quickestMs = ms;
    const onTheirWay = Math.floor(Math.min(ms, this.#quickestBeforeMs)) * CALLS_PER_MS;
    this.size = Math.min(LEAST_CALLS + onTheirWay, MOST_CALLS);
  }
}
