import type { MaybeAsync } from '../../core/maybe-async.js';
import type { RateLimitInfo } from './types.js';

export interface HeaderAccess<Reply> {
  getHeader(reply: Reply, name: string): unknown;
  setHeader(reply: Reply, name: string, value: string): void;
}

/** How a request ends. */
export interface Connection {
  /** Whether the client has left already. */
  isGone(): boolean;
  /** Closes the connection with no reply. */
  drop(): void;
  /** A signal that is aborted once nobody waits for the reply. */
  abandoned(): AbortSignal;
  /** Calls `listener` if the whole reply is sent. */
  onFinished(listener: () => void): void;
}

/** What the check of an app's proxy setting needs to know. */
export interface ProxySetting<Request> {
  header(request: Request, name: string): unknown;
  /** The address at the other end of the socket. */
  peer(request: Request): string | undefined;
  /** What the setting belongs to. Each gets at most one warning. */
  app(request: Request): object;
  /** What is wrong with the setting, given that a request has a forwarded header. */
  fault(request: Request): string | undefined;
}

/** A reply is `'started'` once its headers have been sent, and can then take no more. */
export type Progress = 'open' | 'started' | 'ended';

/** All that the guard knows of a framework. Each adapter is one of these and a few lines of control flow. */
export interface Framework<Request, Reply> extends HeaderAccess<Reply> {
  /** The client's address, as the framework's proxy setting has it. */
  address(request: Request): string | undefined;
  /** Left out if the user has chosen how to find the client, and wants no warning. */
  readonly proxy: ProxySetting<Request> | undefined;
  connection(request: Request, reply: Reply): Connection;
  /** The decision that an earlier limiter left on the request. */
  exposed(request: Request): RateLimitInfo | undefined;
  /** Puts the decision where handlers look for request state. */
  expose(request: Request, info: RateLimitInfo): void;
  /** For a framework whose reply is made only later: calls `write` once there is one. */
  deferHeaders?(reply: Reply, write: () => void): void;
  progress(reply: Reply): Progress;
  setStatus(reply: Reply, status: number): void;
  /** Sends the default reply to a refused request, with its status. */
  send(reply: Reply, status: number, message: string): void;
  /** Runs the user's `onLimited`, and calls `sendDefault` if that turns out to give no reply. */
  runOnLimited(reply: Reply, onLimited: () => unknown, sendDefault: () => void): MaybeAsync<unknown>;
  /** Reports an error that came after the reply was sent. */
  reportLate(error: Error, request: Request, reply: Reply): void;
}
