import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../scripts/bundle.ts';
import { writeUnitsOf } from '../test/bed/service/capacity-units.ts';
import { type Cost, timed } from './measure.ts';
import { type Stage, stackUrl, type Trial } from './stage.ts';

export type Tool = 'service' | 'davit' | 'floor' | 'kubectl' | 'helm' | 'kpt';

export interface Contender {
  /** How its user agent begins. */
  agent: string;
  prepare?(trial: Trial): unknown;
  apply(trial: Trial): Promise<Cost>;
  destroy(trial: Trial): Promise<Cost>;
}

export const HAS_KPT = spawnSync('kpt', ['version']).status === 0;

export function contendersOn(stage: Stage): Record<Tool, Contender> {
  const { bin } = stage.bed;
  const floor = (verb: string, trial: Trial): Promise<Cost> =>
    stage.run(trial, [
      process.execPath,
      join(ROOT, 'bench/floor.js'),
      verb,
      trial.file,
      JSON.stringify(trial.route.access),
    ]);
  const kubectl = (trial: Trial, ...args: string[]): Promise<Cost> =>
    stage.run(trial, [join(bin, 'kubectl'), ...args, '-f', trial.file], { env: { KUBECTL_APPLYSET: 'true' } });
  const helm = (trial: Trial, ...args: string[]): Promise<Cost> =>
    stage.run(trial, [join(bin, 'helm'), ...args, '-n', trial.namespace, '--qps', '10000', '--burst-limit', '10000']);
  const kpt = (trial: Trial, ...args: string[]): Promise<Cost> => stage.run(trial, ['kpt', 'live', ...args]);
  return {
    service: {
      agent: 'davit',
      prepare: () => stage.service(),
      apply: (trial) => throughService(stage, trial, 'apply'),
      destroy: (trial) => throughService(stage, trial, 'destroy'),
    },
    davit: {
      agent: 'davit',
      apply: (trial) => stage.davit(trial, ['apply', trial.folder]),
      destroy: (trial) => stage.davit(trial, ['destroy', trial.folder]),
    },
    floor: { agent: 'floor', apply: (trial) => floor('apply', trial), destroy: (trial) => floor('destroy', trial) },
    kubectl: {
      agent: 'kubectl',
      apply: (trial) => kubectl(trial, 'apply', '--server-side', '--prune', '--applyset=bench', '-n', trial.namespace),
      destroy: (trial) => kubectl(trial, 'delete', '--wait=false'),
    },
    helm: {
      agent: 'Helm',
      prepare: ({ folder }) =>
        writeFileSync(join(folder, '../Chart.yaml'), 'apiVersion: v2\nname: bench\nversion: 1.0.0\n'),
      apply: (trial) => helm(trial, 'upgrade', '--install', 'bench', join(trial.folder, '..')),
      destroy: (trial) => helm(trial, 'uninstall', 'bench'),
    },
    kpt: {
      agent: 'kpt',
      async prepare(trial) {
        await kpt(trial, 'install-resource-group');
        await kpt(trial, 'init', trial.folder, '--namespace', trial.namespace);
      },
      apply: (trial) => kpt(trial, 'apply', '--server-side', '--reconcile-timeout=60s', trial.folder),
      destroy: (trial) => kpt(trial, 'destroy', trial.folder),
    },
  };
}

/** From the upload or request until the service is idle again, with the stand-ins' queues on the way. */
async function throughService(stage: Stage, trial: Trial, kind: 'apply' | 'destroy'): Promise<Cost> {
  const service = await stage.service();
  const calls = service.calls.length;
  const cost = await timed(async () => {
    if (kind === 'destroy') await service.api('DELETE', stackUrl(trial));
    else await service.upload(`${trial.route.cluster}/${trial.namespace}/bench.yaml`, readFileSync(trial.file));
    await service.settle(900);
  });
  const writeUnits = writeUnitsOf(service.calls.slice(calls));
  const [run] = (await service.api('GET', `${stackUrl(trial)}/runs?limit=1`)).body.runs;
  if (run.state !== 'succeeded') throw new Error(`The service's run ended as ${JSON.stringify(run)}`);
  const megabytes = Math.max(service.function('Upload').maxRss, service.function('Worker').maxRss) / 1024;
  return { ...cost, writeUnits, megabytes };
}
