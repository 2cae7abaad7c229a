import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Connection } from './connection.js';
import type { RateLimitInfo } from './types.js';

export interface HeaderAccess<Reply> {
  getHeader(reply: Reply, name: string): unknown;
  setHeader(reply: Reply, name: string, value: string): void;
}

/** All that the guard knows of a framework. Each adapter is one of these and a few lines of control flow. */
export interface Framework<Request, Reply> extends HeaderAccess<Reply> {
  /** The client's address, as the framework's proxy setting has it. */
  address(request: Request): string | undefined;
  /** Node's own request, if there is one. */
  incoming(request: Request): IncomingMessage | undefined;
  /** What is wrong with the proxy setting, given that a request has a forwarded header. */
  proxyFault(request: Request): string | undefined;
  connection(request: Request, reply: Reply): Connection;
  /** Puts the decision where handlers look for request state. */
  expose(request: Request, info: RateLimitInfo): void;
  setStatus(reply: Reply, status: number): void;
  /** Sends the default reply to a refused request, with its status. */
  send(reply: Reply, status: number, message: string): void;
  /** Reports an error that came after the reply was sent. */
  reportLate(error: Error, request: Request, reply: Reply): void;
}

/** For the frameworks whose reply is Node's own. */
export const nodeReply = {
  getHeader: (reply: ServerResponse, name: string): unknown => reply.getHeader(name),
  setHeader(reply: ServerResponse, name: string, value: string): void {
    reply.setHeader(name, value);
  },
  setStatus(reply: ServerResponse, status: number): void {
    reply.statusCode = status;
  },
  send(reply: ServerResponse, status: number, message: string): void {
    reply.setHeader('content-type', 'text/plain; charset=utf-8');
    reply.statusCode = status;
    reply.end(message);
  },
};
