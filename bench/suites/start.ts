import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { ROOT, SHARED } from '../../scripts/bundle.ts';
import { Processes } from '../../test/bed/processes.ts';
import { ensureTools } from '../../test/bed/tools.ts';
import { race, timeProcess } from '../measure.ts';
import { type Report, ratio, seconds } from '../report.ts';
import { DAVIT } from '../stage.ts';

const CLIENTS =
  "export { KubeConfig } from '@kubernetes/client-node'; export { DynamoDBClient } from '@aws-sdk/client-dynamodb';";

/** What it costs only to start: the command, and the worker on Lambda's version of Node. */
export async function start(): Promise<Report> {
  const scratch = new Processes();
  const [empty, clients] = [join(scratch.folder, 'empty.mjs'), join(scratch.folder, 'clients.mjs')];
  const lambdaNode = join(ensureTools(), 'node');
  writeFileSync(empty, '');
  await build({
    ...SHARED,
    plugins: [],
    splitting: false,
    stdin: { contents: CLIENTS, resolveDir: ROOT },
    outfile: clients,
  });
  const costs = await race(21, {
    help: () => timeProcess([process.execPath, DAVIT, '--help'], {}),
    bare: () => timeProcess([process.execPath, empty], {}),
    worker: () => timeProcess([lambdaNode, join(ROOT, 'dist/handlers/worker/index.mjs')], {}),
    clients: () => timeProcess([lambdaNode, clients], {}),
  }).finally(() => scratch.stop());
  const rows = [
    ['Start of', 'Time', 'Beside', 'Time', 'Ratio'],
    [
      '`davit --help`',
      seconds(costs.help),
      'Node with an empty module',
      seconds(costs.bare),
      ratio(costs.help, costs.bare),
    ],
    [
      'The worker',
      seconds(costs.worker),
      'A bundle of the Kubernetes and DynamoDB clients',
      seconds(costs.clients),
      ratio(costs.worker, costs.clients),
    ],
  ];
  return { tables: { start: rows } };
}
