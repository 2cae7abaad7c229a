import asciichart from 'asciichart';
import { type Columns, ROUND_STEPS } from '../replay/timeline.js';
import { count } from './text.js';
import { tickLabel } from './times.js';

/** How a line is drawn. The shapes differ as well as the colours, so a chart still reads in a file. */
export interface Pen {
  /** A level stretch, four corners and an upright, in the chart library's order. */
  strokes: [string, string, string, string, string, string];
  colour: string;
}

export const THIN: Pen = { strokes: ['┄', '╰', '╭', '╮', '╯', '┆'], colour: asciichart.yellow };
export const BOLD: Pen = { strokes: ['━', '┗', '┏', '┓', '┛', '┃'], colour: asciichart.green };

/** The room that a chart takes to the left of its columns. */
export const AXIS_WIDTH = 10;

const ROUND_FACTORS = [1, 2, 2.5, 5, 10];
const TICK_GAP = 3;

/** A short stretch of a pen's line, for a legend. */
export function sample(pen: Pen): string {
  return paint(pen.strokes[0].repeat(3), pen);
}

function paint(text: string, { colour }: Pen): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? colour + text + asciichart.reset : text;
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

  /** Each line is drawn over those before it. The scale reaches at least to the count `highest`. */
  plot(lines: readonly (readonly [number[], Pen])[], highest: number, height: number): string {
    const perRow = roundUp((Math.max(highest, 1) * this.#scale) / height);
    const level = (requests: number): number => Math.round((requests * this.#scale) / perRow);
    const rows = level(Math.max(highest, 1));
    const cells = Array.from({ length: rows + 1 }, () => new Array<string>(this.#width).fill(' '));
    for (const [counts, pen] of lines) {
      const levels = counts.flatMap((each) => new Array<number>(this.#stretch).fill(level(each)));
      const drawing = asciichart.plot([levels[0], ...levels], {
        min: 0,
        max: rows,
        height: rows,
        offset: 2,
        format: () => '|',
        symbols: ['|', '|', ' ', ' ', ...pen.strokes],
      });
      for (const [row, text] of drawing.split('\n').entries()) {
        for (const [column, stroke] of [...text.slice(text.indexOf('|') + 1)].entries()) {
          if (stroke !== ' ') cells[row][column] = paint(stroke, pen);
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
