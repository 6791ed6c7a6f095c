import { writeFileSync } from 'node:fs';
import { generatedPackage } from '../../test/bed/generated-package.ts';
import { untilQuiet } from '../../test/bed/quiet.ts';
import { contendersOn } from '../contenders.ts';
import { type Cost, race } from '../measure.ts';
import { count, type Report, type Row, seconds } from '../report.ts';
import { timeRoutes } from '../routes.ts';
import { DAVIT, Stage, type Trial } from '../stage.ts';

type Timings = Map<string, Cost>;

/** Every other command and route, on a stack that has had two revisions. */
export async function reads(quick: boolean): Promise<Report> {
  const sizes = quick ? [1000] : [1000, 10_000];
  const [commands, routes]: [Timings[], Timings[]] = [[], []];
  for (const objects of sizes) {
    console.error(`Commands and routes on ${count(objects)} objects...`);
    await Stage.with(async (stage) => {
      commands.push(await timeCommands(stage, await deployed(stage, 'davit', objects), {}));
    });
    await Stage.with(async (stage) => {
      const trial = await deployed(stage, 'service', objects);
      commands.push(
        await timeCommands(stage, trial, { DAVIT_API: (await stage.service()).apiUrl, DAVIT_CLUSTER: 'near' }),
      );
      routes.push(await timeRoutes(stage, trial));
    });
  }
  const table = (head: Row, columns: Timings[]): Row[] => [
    head,
    ...Array.from(columns[0]?.keys() ?? [], (name) => [
      name,
      ...columns.map((column) => seconds(column.get(name) as Cost)),
    ]),
  ];
  return {
    tables: {
      commands: table(
        ['Command', ...sizes.flatMap((size) => [count(size), `${count(size)} with \`--api\``])],
        commands,
      ),
      routes: table(['Route', ...sizes.map(count)], routes),
    },
  };
}

async function deployed(stage: Stage, tool: 'davit' | 'service', objects: number): Promise<Trial> {
  const trial = await stage.newTrial();
  for (const changed of [0, 10]) {
    writeFileSync(trial.file, generatedPackage(trial.namespace, objects, changed));
    await contendersOn(stage)[tool].apply(trial);
  }
  await untilQuiet(stage.bed);
  return trial;
}

async function timeCommands(stage: Stage, trial: Trial, env: NodeJS.ProcessEnv): Promise<Timings> {
  const works: Record<string, () => Promise<Cost>> = {
    '`list`': () => stage.run(trial, [process.execPath, DAVIT, 'list'], { env }),
  };
  let revision = 0;
  for (const command of ['history', 'events --run 1', 'show', 'show 1 2', 'status', 'drift', 'plan', 'plan --destroy'])
    works[`\`${command}\``] = () => stage.davit(trial, [...command.split(' '), trial.folder], { env });
  // Each round goes to the other revision, so that there are always 10 objects to change.
  works['`rollback`'] = () => stage.davit(trial, ['rollback', String((revision++ % 2) + 1)], { env });
  return new Map(Object.entries(await race(3, works)));
}
