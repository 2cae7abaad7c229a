import { quote } from '../output/text.js';
import { Ambiguous } from './problems.js';

/** The fields that tie a line of pino-http's or Fastify's log to its request. */
interface LogCall {
  msg?: unknown;
  pid?: unknown;
  hostname?: unknown;
  reqId?: unknown;
  req?: { id?: unknown };
}

const FASTIFY_START = 'incoming request';
const PINO_HTTP_ENDS = ['request completed', 'request errored', 'request aborted'];
const MAX_REMEMBERED = 20_000;

/** Makes a check that stops the run when an application's log has other lines than one for each request. */
export function repeatCheck(): (record: LogCall) => void {
  const messages = new Map<string, string>();
  let withId: string | undefined;
  let withoutId: string | undefined;
  return ({ msg, pid, hostname, reqId, req }) => {
    if (typeof msg !== 'string') return;
    const id = reqId ?? req?.id;
    let other = id === undefined ? withId : withoutId;
    if (id === undefined) {
      withoutId = msg;
    } else {
      // Ids start again in each process, so one that comes again with the same message is a new request.
      const request = `${hostname} ${pid} ${id}`;
      other ??= messages.get(request);
      if (messages.size === MAX_REMEMBERED) messages.clear();
      messages.set(request, msg);
      withId = msg;
    }
    if (other === undefined || other === msg) return;
    const pair = [other, msg];
    if (pair.every((each) => PINO_HTTP_ENDS.includes(each))) return;
    const once = pair.includes(FASTIFY_START) ? [FASTIFY_START] : PINO_HTTP_ENDS;
    throw new Ambiguous(
      `the log has more lines than requests, such as ${quote(other)} and ${quote(msg)}. ` +
        `Keep one line for each request, as with ${once.map((each) => `--where "msg=${each}"`).join(' ')}`,
    );
  };
}
