export const TIME_FORMATS = ['dmy', 'mdy', 's', 'ms', 'us', 'ns', 'serial'] as const;
export type TimeFormat = (typeof TIME_FORMATS)[number];

/** One request of a log. */
export interface Request {
  /** Microseconds since 1970, or since the start for a log that counts from there. */
  time: number;
  /** Empty when all requests share a bucket. */
  key: string;
  cost: number;
  line: number;
}

/** Takes requests in time order. */
export interface Player {
  play(time: number, key: string, cost: number): void;
}

/** How to read a log. The flags of `simulate` explain each; `key` is `--by`. */
export interface ReadOptions {
  key?: string;
  proxies?: number;
  time?: string;
  timeFormat?: TimeFormat;
  cost?: string | number;
  /** For each field, the values of which a line must have one. */
  where?: Map<string, string[]>;
  logFormat?: string;
  reorder: number;
  spread: boolean;
}

/** Reads one field of a row, and gives `undefined` if the row lacks it. */
export type Field<Row> = (row: Row) => unknown;

/** How one kind of log splits into rows and fields. */
export interface Layout<Row> {
  name: string;
  /** Returns nothing for a line that holds no data. Throws `Unreadable`. */
  parse(text: string): Row | undefined;
  /** With no name, it finds the time. `onFound` is told how the log spells the name. */
  field(name?: string, onFound?: (name: string) => void): Field<Row>;
  namesIn(row: Row): string[];
  /** Set for a server's log, which can have only these fields. */
  allNames?: string[];
  /** Set if each row has fields of its own. */
  sparse?: boolean;
  decimalComma?: boolean;
  /** Sees each row that counts as a request, and throws `Ambiguous` if it may be none. */
  check?(row: Row): void;
}
