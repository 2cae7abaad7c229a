// Runs cluster-server.mjs under pm2. The limiter needs no setting here: each process opens the same file.
//
//   pm2 start examples/pm2.config.cjs
//   pm2 reload api
const { join } = require('node:path');

module.exports = {
  apps: [
    {
      name: 'api',
      script: join(__dirname, 'cluster-server.mjs'),
      exec_mode: 'cluster',
      instances: process.env.WORKERS ?? 'max',
      // These are for a reload that drops no request: wait for the new process, and let the old one finish.
      wait_ready: true,
      listen_timeout: 30_000,
      kill_timeout: 10_000,
    },
  ],
};
