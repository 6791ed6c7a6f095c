import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generatedPackage } from '../../test/bed/generated-package.ts';
import { untilQuiet } from '../../test/bed/quiet.ts';
import { race } from '../measure.ts';
import { type Report, type Row, ratio, seconds } from '../report.ts';
import { Stage, type Trial } from '../stage.ts';

/** A plan with 10 of 1,000 objects changed, beside kubectl's diff. */
export function plan(quick: boolean): Promise<Report> {
  return Stage.with(async (stage) => {
    const byKubectl = (verb: string, { file }: Trial): string[] => [
      join(stage.bed.bin, 'kubectl'),
      verb,
      '--server-side',
      '-f',
      file,
    ];
    const changed = async (tool: 'davit' | 'kubectl'): Promise<Trial> => {
      const trial = await stage.newTrial();
      writeFileSync(trial.file, generatedPackage(trial.namespace, 1000));
      // Without an ApplySet, whose label the diff would find on every object.
      await (tool === 'davit'
        ? stage.davit(trial, ['apply', trial.folder])
        : stage.run(trial, byKubectl('apply', trial)));
      writeFileSync(trial.file, generatedPackage(trial.namespace, 1000, 10));
      return trial;
    };
    const [ours, theirs] = [await changed('davit'), await changed('kubectl')];
    const diff = byKubectl('diff', theirs);
    await untilQuiet(stage.bed);
    const rows: Row[] = [['Route', '`davit plan`', '`kubectl diff --server-side`', 'kubectl ÷ davit', 'Requests']];
    for (const route of quick ? [stage.near] : [stage.near, stage.far]) {
      const { davit, kubectl } = await race(route === stage.near ? 3 : 1, {
        davit: () => stage.counting('davit', () => stage.davit({ ...ours, route }, ['plan', ours.folder])),
        kubectl: () => stage.counting('kubectl', () => stage.run({ ...theirs, route }, diff, { accepted: [1] })),
      });
      rows.push([
        route.name,
        seconds(davit),
        seconds(kubectl),
        ratio(kubectl, davit),
        `${davit.requests} / ${kubectl.requests}`,
      ]);
    }
    return { tables: { plan: rows } };
  });
}
