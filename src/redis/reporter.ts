import { show } from '../core/checks.js';
import type { Settings } from './options.js';

const REPEAT_WARNING_MS = 60_000;

/** Tells the user of failures and of recoveries: through the callbacks, or else by process warnings. */
export class Reporter {
  readonly #settings: Settings;
  #warnedOfOutage = false;
  readonly #warnedAt = new Map<string, number>();

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** A failure with a `kind` may come between good replies, so its warning is held back by time and not by outage. */
  failed(error: Error, kind?: string): void {
    const { onError } = this.#settings;
    if (onError !== undefined) this.#call('onError', () => onError(error));
    else if (this.#isNews(kind))
      this.#warn(`whenUnavailable is answering in place of Redis: ${error.message}`);
  }

  recovered(): void {
    this.#warnedOfOutage = false;
    const { onRecover } = this.#settings;
    if (onRecover !== undefined) this.#call('onRecover', onRecover);
  }

  #isNews(kind: string | undefined): boolean {
    if (kind === undefined) {
      const isFirst = !this.#warnedOfOutage;
      this.#warnedOfOutage = true;
      return isFirst;
    }
    const now = performance.now();
    if (now < (this.#warnedAt.get(kind) ?? -Infinity) + REPEAT_WARNING_MS) return false;
    this.#warnedAt.set(kind, now);
    return true;
  }

  /** Calls back later, so that a callback that throws or uses the limiter cannot disturb the calls in hand. */
  #call(name: string, callback: () => unknown): void {
    Promise.resolve()
      .then(() => callback())
      .catch((thrown) => this.#warn(`its ${name} threw ${show(thrown?.message ?? thrown)}`));
  }

  #warn(text: string): void {
    process.emitWarning(`Limiter ${show(this.#settings.name)}: ${text}`, { code: 'ATOMIC_BUCKET_REDIS' });
  }
}
