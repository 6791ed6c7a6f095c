import { writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { audited, isWrite } from '../../test/bed/audit.ts';
import { openKube } from '../../test/bed/kube.ts';
import { contendersOn } from '../contenders.ts';
import { type Report, type Row, seconds } from '../report.ts';
import { Stage, type Trial } from '../stage.ts';

const DEPLOYMENTS = 200;

/** Deployments whose Pods take a minute to get ready. */
export function waiting(quick: boolean): Promise<Report> {
  return Stage.with(async (stage) => {
    const rows: Row[] = [['Tool', 'Time', 'Requests besides the 200 writes', 'From the last one ready to the end']];
    for (const tool of ['davit', 'service'] as const) {
      const trial = await stage.newTrial();
      const contender = contendersOn(stage)[tool];
      writeFileSync(trial.file, slowDeployments(quick ? 10 : 60));
      await contender.prepare?.(trial);
      const { result, requests } = await audited(stage.bed, async () => {
        const startedAt = performance.now();
        const [readyAt, cost] = await Promise.all([whenAllReady(stage, trial), contender.apply(trial)]);
        return { cost, lag: { seconds: cost.seconds - (readyAt - startedAt) / 1000 } };
      });
      rows.push([
        tool,
        seconds(result.cost),
        requests.filter((request) => !isWrite(request)).length,
        seconds(result.lag),
      ]);
    }
    return { tables: { waiting: rows } };
  });
}

function slowDeployments(readyAfter: number): string {
  return Array.from({ length: DEPLOYMENTS }, (_, index) => {
    const labels = { app: `slow-${index}` };
    const template = {
      metadata: { labels, annotations: { 'test-bed/ready-after': String(readyAfter) } },
      spec: { containers: [{ name: 'app', image: 'nginx:1.27' }] },
    };
    const spec = { replicas: 1, selector: { matchLabels: labels }, template };
    return JSON.stringify({ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: labels.app }, spec });
  }).join('\n---\n');
}

/** As a watch of the benchmark's own sees it. */
async function whenAllReady({ bed }: Stage, { namespace }: Trial): Promise<number> {
  const input = await openKube(
    bed.admin,
    'GET',
    `/apis/apps/v1/namespaces/${namespace}/deployments?watch=true&timeoutSeconds=300`,
  );
  const ready = new Set<string>();
  try {
    for await (const line of createInterface({ input })) {
      const { metadata, status } = JSON.parse(line).object;
      if (status.availableReplicas && ready.add(metadata.name).size === DEPLOYMENTS) return performance.now();
    }
  } finally {
    input.destroy();
  }
  throw new Error(`Only ${ready.size} Deployments got ready`);
}
