export type MaybeAsync<Value> = Value | PromiseLike<Value>;

export function isThenable<Value>(value: MaybeAsync<Value>): value is PromiseLike<Value> {
  return typeof (value as PromiseLike<Value> | undefined)?.then === 'function';
}

/** `await`, except that a plain value makes no promise and takes no turn of the event loop. */
export function after<Value, Result>(
  value: MaybeAsync<Value>,
  next: (value: Value) => MaybeAsync<Result>,
): MaybeAsync<Result> {
  return isThenable(value) ? Promise.resolve(value).then(next) : next(value);
}

/** Runs `work`, and hands its error to `fail` whether it is thrown or rejected. */
export function attempt(work: () => unknown, fail: (error: unknown) => void): void {
  try {
    const result = work();
    if (isThenable(result)) result.then(undefined, fail);
  } catch (error) {
    fail(error);
  }
}

/** `Promise.all`, except that plain values make no promise. */
export function gather<Value>(values: MaybeAsync<Value>[]): MaybeAsync<Value[]> {
  return values.some(isThenable) ? (Promise.all(values) as Promise<Value[]>) : (values as Value[]);
}
