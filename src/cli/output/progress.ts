import { count } from './text.js';

const INTERVAL_MS = 250;
const CLEAR_LINE = '\r\x1b[K';

/** A line on a terminal that shows how far a long replay has come. */
export class Progress {
  #lastShown = performance.now();
  #visible = false;

  constructor(private readonly stream: NodeJS.WriteStream) {}

  show(lines: number, fraction: number | undefined): void {
    const isDue = performance.now() - this.#lastShown >= INTERVAL_MS;
    if (!isDue || !this.stream.isTTY || process.env.TERM === 'dumb') return;
    const share = fraction === undefined ? '' : `${Math.floor(fraction * 100)}%, `;
    this.stream.write(`${CLEAR_LINE}Replaying: ${share}${count(lines)} lines`);
    this.#lastShown = performance.now();
    this.#visible = true;
  }

  clear(): void {
    if (this.#visible) this.stream.write(CLEAR_LINE);
  }
}
