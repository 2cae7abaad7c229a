type Cell = string | number;

/** Three significant digits, with separators. */
export function figure(value: number): string {
  return value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Prints a Markdown table, ready for the benchmarks page. */
export function printTable(
  title: string,
  header: readonly string[],
  rows: readonly (readonly Cell[])[],
): void {
  const line = (cells: readonly Cell[]): string =>
    `| ${cells.map((cell) => (typeof cell === 'number' ? figure(cell) : cell)).join(' | ')} |`;
  console.log([`\n### ${title}\n`, ...[header, header.map(() => '---'), ...rows].map(line)].join('\n'));
}

export interface Target {
  name: string;
  value: number;
  /** Printed after the figures. Default `×`. */
  unit?: string;
  atLeast?: number;
  atMost?: number;
}

/** Prints each figure beside its target. A miss is reported, and is not a failure of the run. */
export function printTargets(title: string, targets: readonly Target[]): void {
  const rows = targets.map(({ name, value, unit = '×', atLeast, atMost }) => [
    name,
    figure(value) + unit,
    atLeast === undefined ? `≤ ${atMost}${unit}` : `≥ ${atLeast}${unit}`,
    value >= (atLeast ?? -Infinity) && value <= (atMost ?? Infinity) ? 'met' : 'missed',
  ]);
  printTable(title, ['Case', 'Measured', 'Target', 'Result'], rows);
}
