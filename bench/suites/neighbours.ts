import { writeFileSync } from 'node:fs';
import { generatedPackage } from '../../test/bed/generated-package.ts';
import { untilQuiet } from '../../test/bed/quiet.ts';
import { contendersOn } from '../contenders.ts';
import { lifeCycle, medianOfSteps, STEPS } from '../life-cycle.ts';
import type { Cost } from '../measure.ts';
import { count, type Report, type Row, ratio } from '../report.ts';
import { Stage } from '../stage.ts';

const SIZES = [10, 25, 100];

/** Small stacks in a namespace that is full of other people's objects of the same kinds, and before it was. */
export function neighbours(quick: boolean): Promise<Report> {
  return Stage.with(async (stage) => {
    const { davit, floor } = contendersOn(stage);
    const [trial, foreign] = [await stage.newTrial(), quick ? 2000 : 20_000];
    const measure = async (): Promise<Cost[][]> => {
      const sizes = [];
      for (const objects of SIZES) {
        const rounds = [];
        while (rounds.length < 5) {
          await untilQuiet(stage.bed);
          rounds.push(await lifeCycle(stage, davit, trial, objects));
        }
        sizes.push(medianOfSteps(rounds));
      }
      return sizes;
    };
    const alone = await measure();
    writeFileSync(trial.file, generatedPackage(trial.namespace, foreign, 0, 'other'));
    await floor.apply(trial);
    const rows = (await measure()).map(
      (costs, size): Row => [`${SIZES[size]}`, ...costs.map((cost, step) => ratio(cost, alone[size]?.[step]))],
    );
    return { tables: { neighbours: [[`Objects, beside ${count(foreign)}`, ...STEPS], ...rows] } };
  });
}
