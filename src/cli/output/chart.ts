import { type Columns, ROUND_STEPS } from '../replay/timeline.js';
import { count } from './text.js';
import { tickLabel } from './times.js';

/** A level stretch, an upright, the two corners of a rise, and the two of a fall. */
const THIN = paint('┄┆╯╭╮╰', 33);
const BOLD = paint('━┃┛┏┓┗', 32);

export const LEGEND = `${THIN[0].repeat(3)} offered  ${BOLD[0].repeat(3)} admitted`;
/** The room that a chart takes to the left of its columns. */
export const AXIS_WIDTH = 10;

const ROUND_FACTORS = [1, 2, 2.5, 5, 10];
const TICK_GAP = 3;

function paint(strokes: string, colour: number): string[] {
  const hasColours = process.stdout.isTTY && process.stdout.hasColors();
  return Array.from(strokes, (stroke) => (hasColours ? `\x1b[${colour}m${stroke}\x1b[0m` : stroke));
}

function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * (ROUND_FACTORS.find((factor) => factor * power >= value * (1 - 1e-9)) ?? 10);
}

function axisLabel(value: number): string {
  const text = value < 1e6 ? count(Number(value.toPrecision(4))) : value.toExponential(2).replace('+', '');
  return text.padStart(AXIS_WIDTH - 2);
}

/** Draws counts over time, as rates per `per`, across `width` characters. */
export class Chart {
  readonly #columns: Columns;
  readonly #scale: number;
  /** Characters for each column. */
  readonly #stretch: number;

  constructor(columns: Columns, per: number, width: number) {
    this.#columns = columns;
    this.#scale = per / columns.step;
    this.#stretch = Math.max(1, Math.floor(width / columns.series[0].length));
  }

  /** Draws `admitted` over `offered`. The scale reaches at least to the count `highest`. */
  plot(admitted: number[], highest: number, height: number, offered: number[] = []): string {
    const perRow = roundUp((Math.max(highest, 1) * this.#scale) / height);
    const level = (requests: number): number => Math.round((requests * this.#scale) / perRow);
    const rows = level(Math.max(highest, 1));
    const cells = Array.from({ length: rows + 1 }, () => new Array<string>(this.#width).fill(' '));
    for (const counts of [offered, admitted]) {
      const levels = counts.flatMap((each) => new Array<number>(this.#stretch).fill(level(each)));
      const [flat, upright, ...corners] = counts === offered ? THIN : BOLD;
      for (const [column, to] of levels.entries()) {
        const from = levels[column - 1] ?? to;
        const [leaving, arriving] = from === to ? [flat, flat] : corners.slice(from < to ? 0 : 2);
        for (let row = Math.min(from, to); row <= Math.max(from, to); row++) {
          cells[rows - row][column] = row === from ? leaving : row === to ? arriving : upright;
        }
      }
    }
    return cells
      .map((row, index) => `${axisLabel((rows - index) * perRow)} ┤${row.join('')}`.trimEnd())
      .join('\n');
  }

  /** A rule with ticks at round times, and their labels. */
  timeAxis(): string {
    const { start, step, series } = this.#columns;
    const label = (column: number): string => tickLabel(start + column * step, step, step * series[0].length);
    const room = Math.max(label(0).length, label(series[0].length - 1).length) + TICK_GAP;
    const every =
      (ROUND_STEPS.find((gap) => gap % step === 0 && (gap / step) * this.#stretch >= room) ?? room * step) /
      step;
    let rule = '';
    let labels = '';
    for (let column = 0; column < series[0].length; column++) {
      const isTick = series[0].length <= every ? column === 0 : (start / step + column) % every === 0;
      const fits = rule.length + room - TICK_GAP <= this.#width + 2 || labels === '';
      if (isTick && fits) labels = labels.padEnd(rule.length) + label(column);
      rule += (isTick ? '┬' : '─').padEnd(this.#stretch, '─');
    }
    return `${'└'.padStart(AXIS_WIDTH)}${rule}\n${' '.repeat(AXIS_WIDTH)}${labels}`;
  }

  get #width(): number {
    return this.#columns.series[0].length * this.#stretch;
  }
}
