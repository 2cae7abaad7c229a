import type { TimeFormat } from './time-stamps.js';

/** One request of a log. */
export interface Request {
  /** Microseconds since 1970, or since the start for a log that counts from there. */
  time: number;
  /** Empty when all requests share a bucket. */
  key: string;
  cost: number;
}

/** A request and the number of the line that it starts on. */
export interface LoggedRequest extends Request {
  line: number;
}

/** Takes requests in time order. */
export interface Player {
  play(time: number, key: string, cost: number): void;
}

/** Where a log keeps each part of a request, as the flags say. */
export interface Fields {
  key?: string;
  time?: string;
  timeFormat?: TimeFormat;
  /** A field, or one cost for every request. */
  cost?: string | number;
}

/** Reads the lines of one kind of log. */
export interface Format {
  readonly name: 'access log' | 'JSON Lines' | 'CSV';
  /** The fields in use, as the log spells them. */
  readonly fields: { time?: string; key?: string; cost?: string };
  /** Returns nothing for a line that holds no data. Throws `Unreadable` or `Ambiguous`. */
  read(text: string, line: number): LoggedRequest | undefined;
}
