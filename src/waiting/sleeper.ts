import { type Clock, detached } from '../core/clock.js';

/** Owns the one timer that a row of waiters needs. */
export abstract class Sleeper {
  readonly #clock: Clock;
  #cancelTimer: (() => void) | undefined;
  #wakeQueued = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Serves whoever can go now, and sleeps for the next. */
  protected abstract serve(): void;

  readonly wake = (): void => {
    this.stopTimer();
    this.serve();
  };

  /** Wakes once the present burst of changes is over, however many there are. */
  wakeSoon(): void {
    if (this.#wakeQueued) return;
    this.#wakeQueued = true;
    detached(async () => {
      await undefined;
      this.#wakeQueued = false;
      this.wake();
    });
  }

  protected sleep(units: number): void {
    this.stopTimer();
    this.#cancelTimer = this.#clock.sleep(units, this.wake);
  }

  protected stopTimer(): void {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
  }
}
