// The exports of `thread/index.ts`, as the kernel imports them. That module has this thread's private memory.

export declare function report(first: f64, second: f64, third: f64, fourth: f64): void;
export declare function reportRest(fifth: f64, sixth: f64): void;
export declare function hashText(secret0: u64, secret1: u64, bytes: u32, wide: bool): u64;
export declare function hashBatchIntegers(secret0: u64, secret1: u64, count: u32): void;
export declare function chainText(hash: u64): void;
export declare function setBatchKey(index: u32, fingerprint: u64): void;
export declare function batchKey(index: u32): u64;
