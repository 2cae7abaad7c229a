import { describeLimit, type Rule } from './limit.js';

/** The method that `console.log` calls. */
export const INSPECT: unique symbol = Symbol.for('nodejs.util.inspect.custom');

export function describeBucket(name: string, rule: Rule, state: Record<string, number>): string {
  const rest = Object.entries(state).map(([field, value]) => `, ${field}: ${value}`);
  return `${name} { ${describeLimit(rule)}${rest.join('')} }`;
}
