// Remembering which middlewares have counted a request, so that one that is mounted twice counts it once.
// The trail is kept on the request's decision, in a private field that users' logs and comparisons do not show.
// A `WeakSet` of requests would do the same, at a third of a microsecond for each.
import type { RateLimitInfo } from './types.js';

/** A subclass of this adds its private fields to `target`, instead of to a new object. */
class Onto {
  constructor(target: object) {
    // biome-ignore lint/correctness/noConstructorReturn: that is the purpose of this class
    return target;
  }
}

interface Step {
  readonly counter: object;
  readonly before: Step | undefined;
}

export class Trail extends Onto {
  #last: Step | undefined;

  static #of(info: unknown): Step | undefined {
    // Another package may have put anything in `request.rateLimit`.
    return typeof info === 'object' && info !== null && #last in info ? info.#last : undefined;
  }

  static has(info: RateLimitInfo | undefined, counter: object): boolean {
    let step = Trail.#of(info);
    while (step !== undefined && step.counter !== counter) step = step.before;
    return step !== undefined;
  }

  /** Gives `info` the trail of `earlier`, and then `counter` if there is one. The two may be the same decision. */
  static extend(info: RateLimitInfo, earlier: RateLimitInfo | undefined, counter: object | undefined): void {
    const before = Trail.#of(earlier);
    const last = counter === undefined ? before : { counter, before };
    if (last !== undefined) (#last in info ? info : new Trail(info)).#last = last;
  }
}
