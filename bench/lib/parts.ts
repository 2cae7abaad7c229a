/** Runs the part of a suite named on the command line, or all of them. */
export async function runParts(parts: Record<string, () => unknown>): Promise<void> {
  const [name] = process.argv.slice(2);
  if (name !== undefined && !Object.hasOwn(parts, name)) {
    console.error(`There is no part "${name}". The parts are: ${Object.keys(parts).join(', ')}`);
    process.exit(2);
  }
  for (const part of name === undefined ? Object.values(parts) : [parts[name]]) await part();
}
