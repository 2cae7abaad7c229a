// Reading the script's reply, whose layout is described in `protocol.ts`.
import { ALLOWED, SHORT } from './generated/script.js';

/**
 * A gate as the script left it. Each form of limit gives the first four numbers its own meaning:
 *
 * | Form    | amount      | detail                   | third                      | fourth                   |
 * | ------- | ----------- | ------------------------ | -------------------------- | ------------------------ |
 * | bucket  | steps held  | the part of a step more  | time until it refills      | steps that a lease took  |
 * | fixed   | steps spent | time to the window's end | steps carried              |                          |
 * | rolling | steps spent | time until all are back  | time until the cost fits   | time until one more does |
 */
export interface Reading {
  readonly amount: number;
  readonly detail: number;
  readonly third: number;
  readonly fourth: number;
  /** `ALLOWED`, or why not. */
  readonly status: number;
  readonly blockedUs: number;
  /** The time until the turn that refused the call lapses. */
  readonly turnUs: number;
  /** The server's time. */
  readonly nowUs: number;
}

/** Clients can be set to give integers as strings. */
type Integer = number | string;
export type Reply = (Integer | Integer[])[];

/** Where the first reading is in a reply. */
export const FIRST_READING = 2;

export function readingAt(reply: Reply, at: number, nowUs: number): Reading {
  const amount = Number(reply[at]);
  const rest = reply[at + 1];
  if (typeof rest === 'object') {
    const [detail, third, fourth, status, blocked, turnUs] = rest.map(Number);
    return {
      amount,
      detail,
      third,
      fourth,
      status,
      blockedUs: blocked < 0 ? Infinity : blocked,
      turnUs,
      nowUs,
    };
  }
  const signed = Number(rest);
  const detail = signed < 0 ? -1 - signed : signed;
  const status = signed < 0 ? SHORT : ALLOWED;
  return { amount, detail, third: 0, fourth: 0, status, blockedUs: 0, turnUs: 0, nowUs };
}
