import type { Limit } from './types.js';

/** The method that `console.log` calls. */
export const INSPECT: unique symbol = Symbol.for('nodejs.util.inspect.custom');

export function describeBucket(
  name: string,
  { capacity, rate, per }: Limit,
  state: Record<string, number>,
): string {
  const rest = Object.entries(state).map(([field, value]) => `, ${field}: ${value}`);
  return `${name} { capacity: ${capacity}, rate: ${rate} per ${per} ms${rest.join('')} }`;
}
