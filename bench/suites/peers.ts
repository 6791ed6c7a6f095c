import { chart } from '../chart.ts';
import { contendersOn, HAS_KPT, type Tool } from '../contenders.ts';
import { lifeCycle, medianOfSteps, STEPS } from '../life-cycle.ts';
import type { Cost } from '../measure.ts';
import { count, type Report, type Row, ratio, seconds } from '../report.ts';
import { Stage } from '../stage.ts';

const OURS: Tool[] = ['service', 'davit', 'floor'];
const PEERS: Tool[] = HAS_KPT ? ['kubectl', 'helm', 'kpt'] : ['kubectl', 'helm'];
const SETTINGS = [
  { objects: 10, route: 'near', rounds: 7, quick: true },
  { objects: 10, route: 'far', rounds: 5, quick: true },
  { objects: 1000, route: 'near', rounds: 3, quick: true },
  { objects: 1000, route: 'far', rounds: 3, quick: false },
  { objects: 10_000, route: 'near', rounds: 1, quick: false },
] as const;
/** A tool with a step that takes longer than this gets one round. */
const SLOW_SECONDS = 15;

interface Result {
  tool: Tool;
  rounds: number;
  costs: Cost[];
}

/** Generated packages, from creation to destruction, beside the other tools and the floor. */
export async function peers(quick: boolean): Promise<Report> {
  const times: Row[] = [['Setting', 'Tool', 'Rounds', ...STEPS, 'Requests', 'Peak MB', 'Write units']];
  const ratios: Row[] = [['Setting', 'Ratio of times', ...STEPS]];
  const report: Report = { tables: { ratios, times } };
  for (const setting of SETTINGS.filter((each) => each.quick || !quick)) {
    await Stage.with(async (stage) => {
      const title = `${count(setting.objects)} objects, ${stage[setting.route].name}`;
      console.error(`${title}...`);
      const results = await measure(stage, setting, quick ? Math.ceil(setting.rounds / 3) : setting.rounds);
      times.push(...results.map((result) => [title, ...timesOf(result)]));
      ratios.push(...ratiosOf(results).map((row) => [title, ...row]));
      if (setting.objects === 1000 && setting.route === 'far') report.chart = chart(title, STEPS, results);
    });
  }
  return report;
}

async function measure(stage: Stage, { objects, route }: (typeof SETTINGS)[number], rounds: number): Promise<Result[]> {
  const contenders = contendersOn(stage);
  const runs = [...OURS, ...(objects > 1000 ? [] : PEERS)].map((tool) => ({ tool, done: [] as Cost[][] }));
  for (let round = 0; round < rounds; round++) {
    for (const { tool, done } of runs) {
      if (!done[0]?.some((cost) => cost.seconds > SLOW_SECONDS))
        done.push(await lifeCycle(stage, contenders[tool], await stage.newTrial(stage[route]), objects));
    }
  }
  return runs.map(({ tool, done }) => ({ tool, rounds: done.length, costs: medianOfSteps(done) }));
}

function timesOf({ tool, rounds, costs }: Result): Row {
  const each = (key: keyof Cost): string => costs.flatMap((cost) => cost[key] ?? []).join(' / ');
  const peak = Math.round(Math.max(...costs.map(({ megabytes = 0 }) => megabytes))) || '';
  return [tool, rounds, ...costs.map(seconds), each('requests'), peak, each('writeUnits')];
}

function ratiosOf(results: readonly Result[]): Row[] {
  const fastest = (tools: Tool[], step: number): Cost | undefined =>
    results
      .flatMap(({ tool, costs }) => (tools.includes(tool) ? (costs[step] ?? []) : []))
      .sort((a, b) => a.seconds - b.seconds)[0];
  const pairs: [string, Tool[], Tool][] = [
    ['kpt ÷ davit', ['kpt'], 'davit'],
    ['fastest peer ÷ davit', PEERS, 'davit'],
    ['davit ÷ floor', ['davit'], 'floor'],
    ['service ÷ davit', ['service'], 'davit'],
  ];
  return pairs
    .filter(([, above]) => fastest(above, 0))
    .map(([name, above, below]) => [
      name,
      ...STEPS.map((_, step) => ratio(fastest(above, step), fastest([below], step))),
    ]);
}
