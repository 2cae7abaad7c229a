/** A line that is counted and left out. It is no `Error`, as a stack trace for each would be slow. */
export class Unreadable {
  constructor(readonly reason: string) {}
}

/** A value or a line with two readings. It ends the run: leaving out all like it would skew the result. */
export class Ambiguous extends Error {}

/** Counts unreadable lines and keeps the first. */
export class BadLines {
  count = 0;
  first?: { line: number; reason: string; text?: string };

  add(line: number, reason: string, text?: string): void {
    this.count++;
    if (this.first === undefined || line < this.first.line) this.first = { line, reason, text };
  }
}
