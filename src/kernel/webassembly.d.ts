// The little of WebAssembly that is used here. TypeScript declares it only among the browser's globals.
declare namespace WebAssembly {
  class Module {
    constructor(bytes: Uint8Array);
  }
  class Instance {
    constructor(module: Module, imports?: object);
    readonly exports: unknown;
  }
  class Memory {
    constructor(pages: { initial: number; maximum: number; shared: boolean });
    grow(pages: number): number;
    readonly buffer: SharedArrayBuffer;
  }
}
