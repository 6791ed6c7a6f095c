import { cpSync } from 'node:fs';
import { join } from 'node:path';
import pRetry from 'p-retry';
import { untilQuiet } from '../../test/bed/quiet.ts';
import { contendersOn, HAS_KPT } from '../contenders.ts';
import { type Cost, race } from '../measure.ts';
import { type Report, type Row, ratio, seconds } from '../report.ts';
import { DAVIT, Stage, type Trial } from '../stage.ts';

/** With the namespace that each expects for objects that name none. */
const PACKAGES = { 'kube-prometheus': 'default', 'argo-cd': 'argocd', 'microservices-demo': 'default' };

/** Public packages, from the folder in `DAVIT_CORPUS`. Each tool gets a new cluster, because CRDs leave one warmer. */
export async function real(): Promise<Report> {
  const corpus = process.env.DAVIT_CORPUS;
  if (!corpus || !HAS_KPT) {
    console.error('Real packages are left out: they need DAVIT_CORPUS, and kpt on the PATH.');
    return { tables: {} };
  }
  const rows: Row[] = [['Package', 'Route', 'Step', 'davit', 'kpt', 'kpt ÷ davit', 'Requests']];
  for (const [name, namespace] of Object.entries(PACKAGES)) {
    console.error(`${name}...`);
    for (const route of ['near', 'far'] as const) {
      const measure = (tool: 'davit' | 'kpt'): Promise<{ trial: Trial; costs: Cost[] }> =>
        Stage.with(async (stage) => {
          const trial = await stage.newTrial(stage[route], namespace);
          cpSync(join(corpus, name), trial.folder, { recursive: true });
          return { trial, costs: await applyRepeatedly(stage, trial, tool) };
        });
      // Now and then kpt misses that an object is ready, and waits until its time-out. Such a try does not count.
      const [ours, theirs] = [await measure('davit'), await pRetry(() => measure('kpt'), { retries: 3 })];
      for (const [index, step] of ['First apply', 'No change'].entries()) {
        const [davit, kpt] = [ours.costs[index], theirs.costs[index]] as [Cost, Cost];
        rows.push([
          name,
          ours.trial.route.name,
          step,
          seconds(davit),
          seconds(kpt),
          ratio(kpt, davit),
          `${davit.requests} / ${kpt.requests}`,
        ]);
      }
    }
  }
  return { tables: { real: rows } };
}

async function applyRepeatedly(stage: Stage, trial: Trial, tool: 'davit' | 'kpt'): Promise<Cost[]> {
  const contender = contendersOn(stage)[tool];
  // A flag would refuse the objects that name other namespaces, so both tools take this one from the context.
  await stage.run(trial, [
    join(stage.bed.bin, 'kubectl'),
    'config',
    'set-context',
    '--current',
    '--namespace',
    trial.namespace,
  ]);
  await contender.prepare?.(trial);
  const apply = async (): Promise<Cost> => {
    await untilQuiet(stage.bed);
    return stage.counting(contender.agent, () =>
      tool === 'kpt'
        ? contender.apply(trial)
        : stage.run(trial, [process.execPath, DAVIT, 'apply', trial.folder, '--stack', 'bench']),
    );
  };
  return [await apply(), (await race(3, { apply })).apply];
}
