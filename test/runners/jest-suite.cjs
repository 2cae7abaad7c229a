const { exports: entries } = require('atomic-bucket/package.json');

require('./suite.cjs')({ afterEach, expect, test, timers: jest }, require('atomic-bucket'));

test.each(Object.keys(entries))('%s loads', (path) => {
  expect(Object.keys(require(`atomic-bucket${path.slice(1)}`))).not.toEqual([]);
});
