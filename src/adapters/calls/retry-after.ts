// How long a reply asks its client to stay away. See RFC 9110, sections 5.6.7 and 10.2.3.

/** A monthly quota may take this long. More is a mistake, such as a Unix time, and a file or Redis would keep it. */
const LONGEST_WAIT_MS = 32 * 86_400_000;
const FIRST_BACKOFF_MS = 1000;
const LONGEST_BACKOFF_MS = 30_000;

/** A header that is sent twice arrives as a list. */
const SECONDS = /^\d+(\.\d+)?(\s*,\s*\d+(\.\d+)?)*$/;
/** `Date.parse` finds a date in almost any text, such as "soon 5", so the forms are matched first. */
const HTTP_DATE = /^[a-z]{3,9}, \d\d?[ -][a-z]{3}[ -]\d{2,4} \d\d:\d\d:\d\d (GMT|UTC|[+-]\d{4})$/i;
const ISO_DATE = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;
/** The form of C's `asctime`, which names no zone and means GMT. */
const ASCTIME = /^[a-z]{3} [a-z]{3} [ \d]\d \d\d:\d\d:\d\d \d{4}$/i;

/** Milliseconds since 1970, or `NaN`. */
function parseDate(text: string): number {
  if (ASCTIME.test(text)) return Date.parse(`${text} GMT`);
  return HTTP_DATE.test(text) || ISO_DATE.test(text) ? Date.parse(text) : Number.NaN;
}

/** The server's clock may differ from ours. Its `Date` header has whole seconds, so ours is used if it agrees. */
function serverTime(headers: Headers, now: number): number {
  const date = parseDate(headers.get('date') ?? '');
  return now < date || now >= date + 1000 ? date : now;
}

function namedWaitMs(headers: Headers, now: number): number {
  const text = headers.get('retry-after')?.trim() ?? '';
  if (SECONDS.test(text)) return 1000 * Math.max(...text.split(',').map(Number));
  return Math.max(0, parseDate(text) - serverTime(headers, now));
}

/** From half to all of a time that doubles with each refusal, so that clients do not come back together. */
function backoffMs(earlierRefusals: number): number {
  return (Math.min(FIRST_BACKOFF_MS * 2 ** earlierRefusals, LONGEST_BACKOFF_MS) * (1 + Math.random())) / 2;
}

/** The time to stay away after a reply, or `undefined` if it is no refusal. `now` is in ms since 1970. */
export function pauseAfter(reply: Response, earlierRefusals: number, now: number): number | undefined {
  const { status, headers } = reply;
  if (status !== 429 && !(status === 503 && headers.has('retry-after'))) return undefined;
  const waitMs = namedWaitMs(headers, now);
  return waitMs <= LONGEST_WAIT_MS ? waitMs : backoffMs(earlierRefusals);
}
