import { writeFileSync } from 'node:fs';
import { generatedPackage } from '../test/bed/generated-package.ts';
import { untilQuiet } from '../test/bed/quiet.ts';
import type { Contender } from './contenders.ts';
import { type Cost, median } from './measure.ts';
import type { Stage, Trial } from './stage.ts';

export const STEPS = ['Create', 'No change', '10 changed', 'Destroy'];

/** Takes a generated package through the steps, and returns the cost of each. */
export async function lifeCycle(stage: Stage, contender: Contender, trial: Trial, objects: number): Promise<Cost[]> {
  await contender.prepare?.(trial);
  const costs = [];
  for (const step of STEPS) {
    const act = step === 'Destroy' ? contender.destroy : contender.apply;
    if (act === contender.apply)
      writeFileSync(trial.file, generatedPackage(trial.namespace, objects, step === '10 changed' ? 10 : 0));
    if (objects > 100) await untilQuiet(stage.bed);
    costs.push(await stage.counting(contender.agent, () => act(trial)));
  }
  return costs;
}

export function medianOfSteps(rounds: readonly Cost[][]): Cost[] {
  return (rounds[0] ?? []).map((_, step) => median(rounds.flatMap((costs) => costs[step] ?? [])));
}
