import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { scratchFolder } from './cli/support.js';
import { root, runNode } from './support/process.js';

test('the check of imports names each wrong edge and cycle, and nothing else', async () => {
  const cwd = scratchFolder();
  const files = {
    'tsconfig.json': JSON.stringify({ compilerOptions: { paths: { 'atomic-bucket': ['./src/index.ts'] } } }),
    'assembly/a.ts': "import { b } from './b';",
    'assembly/b.ts': "export { a } from './a';",
    'src/compose/up.ts': "import { a } from 'atomic-bucket';",
    'src/memory/fine.ts': "import '../kernel/x.js'; import '../core/x.js'; import 'node:fs';",
    'src/stray/x.ts': '',
    'src/waiting/typed.ts': "import type { X } from '../kernel/x.js';",
  };
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), text);
  }
  const check = fileURLToPath(new URL('scripts/check-imports.mjs', root));
  const { code, stderr } = await runNode([check], { cwd }).catch((error) => error);
  expect(stderr.trim().split('\n')).toEqual([
    'src/compose/up.ts must not import src/index.ts',
    'src/stray/x.ts is in no layer',
    'src/waiting/typed.ts must not import src/kernel/x.ts',
    'Import cycle: assembly/a.ts -> assembly/b.ts -> assembly/a.ts',
  ]);
  expect(code).toBe(1);
});
