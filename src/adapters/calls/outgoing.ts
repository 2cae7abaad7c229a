import type { FetchArgs } from './types.js';

type Body = RequestInit['body'];

/** The `Request` of any implementation. */
function isRequest(input: FetchArgs[0]): input is Request {
  return typeof (input as Request | undefined)?.clone === 'function';
}

/** A web stream, a Node stream or an async generator: each can be read only once. */
function isStream(body: unknown): boolean {
  return (
    typeof body === 'object' &&
    body !== null &&
    (Symbol.asyncIterator in body || 'pipe' in body || 'getReader' in body)
  );
}

/** Lets go of a body that nobody will read, and so of its connection. node-fetch gives a Node stream. */
export function discard(body: ReadableStream | null | undefined): void {
  // Nobody waits for this: one half of a cloned body is not cancelled until the other is.
  if (typeof body?.cancel === 'function') void Promise.allSettled([body.cancel()]);
  else (body as { destroy?(): void } | null | undefined)?.destroy?.();
}

/**
 * Whether a request was made from a stream. It shows every body as a stream, but the Fetch standard forbids
 * the mode `no-cors` for just those that began as one.
 */
function wasMadeFromStream(request: Request): boolean {
  let copy = request.clone();
  try {
    copy = new Request(copy, { method: 'POST', mode: 'no-cors', cache: 'default' } as RequestInit);
    return false;
  } catch {
    return true;
  } finally {
    discard(copy.body);
  }
}

function copyOfBody(body: Body): Body {
  if (body instanceof URLSearchParams) return new URLSearchParams(body);
  if (body instanceof ArrayBuffer) return body.slice(0);
  if (ArrayBuffer.isView(body))
    return Buffer.from(new Uint8Array(body.buffer, body.byteOffset, body.byteLength));
  if (!(body instanceof FormData)) return body;
  const form = new FormData();
  for (const [name, value] of body) form.append(name, value);
  return form;
}

function copyOfInit(init: RequestInit): RequestInit {
  const { headers, body } = init;
  const copy = { ...init };
  if (headers) copy.headers = Symbol.iterator in headers ? new Headers(headers) : { ...headers };
  if (body) copy.body = copyOfBody(body);
  return copy;
}

/** A request that is sent later, and perhaps more than once. */
export class Outgoing {
  readonly signal: AbortSignal | null | undefined;
  /** False if its body is a stream. */
  readonly canRepeat: boolean;
  #input: FetchArgs[0];
  #init: RequestInit | undefined;
  /** Whether sending it uses up the body of `#input`. */
  readonly #spendsInput: boolean;

  /** `fetch` reads its arguments at once, so a caller may change them as soon as it returns. They are copied. */
  constructor(input: FetchArgs[0], init: RequestInit | undefined) {
    // Some libraries pass a `Request` as `init`. Its fields are getters, which a copy would miss.
    const isInitRequest = isRequest(init as Request);
    this.#input = input instanceof URL ? new URL(input) : input;
    this.#init = init && !isInitRequest ? copyOfInit(init) : init;
    this.signal = init?.signal === undefined && isRequest(input) ? input.signal : init?.signal;
    this.#spendsInput = init?.body == null && isRequest(input) && input.body !== null;
    this.canRepeat = this.#spendsInput ? !wasMadeFromStream(input as Request) : !isStream(init?.body);
  }

  /** The arguments for one attempt. */
  nextArguments(isLast: boolean): FetchArgs {
    const args: FetchArgs = [this.#input, this.#init];
    if (this.#spendsInput && !isLast) {
      this.#input = (this.#input as Request).clone();
      // Node links a clone to its original's signal only weakly, so an abort could be lost.
      this.#init = { ...this.#init, signal: this.signal };
    }
    return args;
  }
}
