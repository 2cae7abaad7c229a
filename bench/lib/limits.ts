/** A limit that no loop can drain, and one that is drained after the first call. */
export const LIMITS = {
  admitted: { capacity: 1e9, rate: 1e9 },
  denied: { capacity: 1, rate: 1 },
} as const;

export type Outcome = keyof typeof LIMITS;

/** Stops a case that did not do the work that it is named for. */
export function expectOutcome(outcome: Outcome, admittedShare: number): void {
  if (Math.abs(admittedShare - (outcome === 'admitted' ? 1 : 0)) > 0.01) {
    throw new Error(`Calls should be ${outcome}, but ${admittedShare * 100}% were admitted`);
  }
}
