/** A line that is counted and left out. It is no `Error`, as a stack trace for each would be slow. */
export class Unreadable {
  constructor(readonly reason: string) {}
}

/** A line that is unreadable alone, but that the next lines may complete. */
export class Unfinished extends Unreadable {}

/** A value with two readings. It ends the run: leaving out all like it would skew the result. */
export class Ambiguous extends Error {}

/** An unreadable line, as the report shows it. */
export interface BadLine {
  line: number;
  reason: string;
  text?: string;
}

/** Counts unreadable lines and keeps the first. */
export class BadLines {
  count = 0;
  first: BadLine | undefined = undefined;

  add(line: number, reason: string, text?: string): void {
    this.count++;
    if (this.first === undefined || line < this.first.line) this.first = { line, reason, text };
  }
}
