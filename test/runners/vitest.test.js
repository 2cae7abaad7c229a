import * as library from 'atomic-bucket';
import { afterEach, expect, test, vi } from 'vitest';
import suite from './suite.cjs';

suite({ afterEach, expect, test, timers: vi }, library);
