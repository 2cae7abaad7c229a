import { count } from './text.js';

const INTERVAL_MS = 250;
const CLEAR_LINE = '\r\x1b[K';

/** A line on a terminal that shows how far a long replay has come. */
export class Progress {
  readonly #terminal: NodeJS.WriteStream | undefined;
  #lastShown = performance.now();
  #visible = false;

  constructor(stream: NodeJS.WriteStream) {
    if (stream.isTTY && process.env.TERM !== 'dumb') this.#terminal = stream;
  }

  show(lines: number, fraction: number | undefined): void {
    if (!this.#terminal || performance.now() - this.#lastShown < INTERVAL_MS) return;
    const share = fraction === undefined ? '' : `${Math.floor(fraction * 100)}%, `;
    this.#terminal.write(`${CLEAR_LINE}Replaying: ${share}${count(lines)} lines`);
    this.#lastShown = performance.now();
    this.#visible = true;
  }

  clear(): void {
    if (this.#visible) this.#terminal?.write(CLEAR_LINE);
  }
}
