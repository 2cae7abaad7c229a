import { median } from './report.js';

/** The median for each name over rounds that take turns, so that a slow spell hits all alike. */
export function inRounds<Name extends string>(
  names: readonly Name[],
  rounds: number,
  measure: (name: Name) => number,
): Record<Name, number> {
  const samples = Array.from({ length: rounds }, () => names.map(measure));
  const medians = names.map((name, index) => [name, median(samples.map((round) => round[index]))]);
  return Object.fromEntries(medians) as Record<Name, number>;
}
