import { randomBytes } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../scripts/bundle.ts';
import { audited } from '../test/bed/audit.ts';
import { callKube, type KubeAccess, kubeconfigFor } from '../test/bed/kube.ts';
import { LocalService } from '../test/bed/service/local-service.ts';
import { type TestBed, withTestBed } from '../test/bed/test-bed.ts';
import { startDelayProxy } from './delay-proxy.ts';
import { type Cost, timeProcess } from './measure.ts';

export const DAVIT = join(ROOT, 'dist/cli/davit.js');

/** A way to the API server. `cluster` is the service's name for it. */
export interface Route {
  name: string;
  cluster: 'near' | 'far';
  access: KubeAccess;
  kubeconfig: string;
}

/** One package in one namespace. `folder` is also a chart's templates folder, and `file` is in it. */
export interface Trial {
  route: Route;
  namespace: string;
  folder: string;
  file: string;
}

export interface Invocation {
  env?: NodeJS.ProcessEnv;
  /** The exit codes that count as done. */
  accepted?: number[];
}

/** A test bed of its own for one measurement, so that none is slowed by what another left behind. */
export class Stage {
  readonly bed: TestBed;
  readonly near: Route;
  readonly far: Route;
  #service?: LocalService;

  static with<T>(work: (stage: Stage) => Promise<T>): Promise<T> {
    return withTestBed(async (bed) => {
      const proxy = await startDelayProxy(Number(new URL(bed.admin.server).port), 20);
      const stage = new Stage(bed, { ...bed.admin, server: `https://127.0.0.1:${proxy.port}` });
      try {
        return await work(stage);
      } finally {
        stage.#service?.stop();
        proxy.stop();
      }
    });
  }

  private constructor(bed: TestBed, delayed: KubeAccess) {
    this.bed = bed;
    this.near = { name: 'loopback', cluster: 'near', access: bed.admin, kubeconfig: bed.kubeconfig };
    this.far = { name: '20 ms', cluster: 'far', access: delayed, kubeconfig: `${bed.kubeconfig}-far` };
    writeFileSync(this.far.kubeconfig, kubeconfigFor(delayed), { mode: 0o600 });
  }

  async service(): Promise<LocalService> {
    this.#service ??= await LocalService.start(this.bed, {
      clusters: { near: {}, far: { kubeconfig: kubeconfigFor(this.far.access) } },
    });
    return this.#service;
  }

  async newTrial(route = this.near, namespace = `bench-${randomBytes(4).toString('hex')}`): Promise<Trial> {
    const folder = join(this.bed.folder, randomBytes(4).toString('hex'), 'templates');
    mkdirSync(folder, { recursive: true });
    await callKube(this.bed.admin, 'POST', '/api/v1/namespaces', { metadata: { name: namespace } });
    return { route, namespace, folder, file: join(folder, 'all.yaml') };
  }

  run({ route }: Pick<Trial, 'route'>, command: string[], { env, accepted }: Invocation = {}): Promise<Cost> {
    const caches = { KUBECACHEDIR: join(this.bed.folder, 'cache'), HELM_CACHE_HOME: join(this.bed.folder, 'helm') };
    return timeProcess(command, { KUBECONFIG: route.kubeconfig, ...caches, ...env }, accepted);
  }

  /** A command about the trial's stack. */
  davit(trial: Trial, args: string[], invocation?: Invocation): Promise<Cost> {
    return this.run(trial, [process.execPath, DAVIT, ...args, '--stack', 'bench', '-n', trial.namespace], invocation);
  }

  /** Adds the requests that the API server saw from clients whose user agent starts with `agent`. */
  async counting(agent: string, work: () => Promise<Cost>): Promise<Cost> {
    const { result, requests } = await audited(this.bed, work, agent);
    return { ...result, requests: requests.length };
  }
}

export function stackUrl({ route, namespace }: Trial, name = 'bench'): string {
  return `/v1/clusters/${route.cluster}/namespaces/${namespace}/stacks/${name}`;
}
