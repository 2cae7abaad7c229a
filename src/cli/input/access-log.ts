import { isIP } from 'node:net';
import { type Columns, columns } from './columns.js';
import { IN_QUOTES, logFormat } from './log-format.js';
import { Unreadable } from './problems.js';

const NAMES = ['client', 'user', 'time', 'request', 'status', 'bytes', 'referer', 'agent', 'forwarded'];
const QUOTED = `"(${IN_QUOTES})"`;
// A client chooses its user name, brackets and all, but a quote in it is escaped.
const START = String.raw`^\s*(\S.*?) \[([^[\]]{10,40})\] `;
const TO_THE_TIME = new RegExp(`${START}"`);
const WHOLE_LINE = new RegExp(
  String.raw`${START}${QUOTED}(?: (\S+) (\S+)(?: ${QUOTED} ${QUOTED}(?: ${QUOTED})?)?)?`,
);

const AWS =
  '$time $elb $client $target $request_time $target_time $response_time $status $target_status $received_bytes $bytes "$request" "$agent"';
const HAPROXY = '$client [$time] $frontend $backend $timers $status $bytes $details "$request';
/** How each balancer's lines start, and the layout of the rest. */
const BALANCERS = [
  ['AWS load balancer log', /^(?:\w+ )?(?=\d{4}-\S+Z \S+ \S+:\d+ \S+ [-\d.]+ )/, AWS],
  [
    'HAProxy log',
    /^(?:.{0,200}? )?(?=\S+:\d+ \[[^\]]+\] \S+ \S+\/\S+ \S+ -?\d+ \+?\d+ \S+ \S+ [-\w]{4} )/,
    HAPROXY,
  ],
] as const;

/** Finds the client in what stands before the time, which may hold a virtual host or a syslog prefix too. */
function clientIn(start: string): string {
  const end = start.indexOf(' ');
  if (start[end + 1] === '-') return start.slice(0, end);
  const words = start.split(/[ ,]+/);
  return words.find((word) => isIP(word)) ?? words[0];
}

/** The common and combined formats of nginx and Apache, and nginx's `main`. */
function webServerLog(): Columns {
  // Matching the rest of each line is slow, so it is done only once a field of it has been asked for.
  let pattern = TO_THE_TIME;
  let wantsUser = false;
  const layout = columns('access log', NAMES, (text) => {
    const match = pattern.exec(text);
    if (!match) throw new Unreadable('it is not in the common or combined log format');
    match[0] = clientIn(match[1]);
    if (wantsUser) match[1] = match[1].replace(/^(.*? - |\S+ \S+ )/, '');
    return match;
  });
  const field: Columns['field'] = (name, onFound) =>
    layout.field(name, (found) => {
      if (found === 'user') wantsUser = true;
      else if (found !== 'client' && found !== 'time') pattern = WHOLE_LINE;
      onFound?.(found);
    });
  return { ...layout, field, allNames: [...NAMES, 'method', 'path'] };
}

/** The layout of a web server's or a balancer's log, if this line is from one. */
export function accessLog(sample: string): Columns | undefined {
  if (/^\s*[^\s"{]/.test(sample) && TO_THE_TIME.test(sample)) return webServerLog();
  for (const [name, start, rest] of BALANCERS) {
    if (!start.test(sample)) continue;
    const layout = logFormat(rest);
    return { ...layout, name, parse: (text) => layout.parse(text.replace(start, '')) };
  }
}
