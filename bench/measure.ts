import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';

export interface Cost {
  seconds: number;
  requests?: number;
  megabytes?: number;
  writeUnits?: number;
  /** The processor time that the API server used meanwhile. */
  serverSeconds?: number;
}

/** Runs a whole process. Its peak memory is known on Linux only. */
export async function timeProcess(
  [command = '', ...args]: string[],
  env: NodeJS.ProcessEnv,
  accepted = [0],
): Promise<Cost> {
  const started = performance.now();
  const child = spawn(command, args, {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: 30 * 60_000,
  });
  let tail = '';
  let megabytes: number | undefined;
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => {
      tail = (tail + chunk).slice(-1500);
    });
  }
  const sampler = setInterval(async () => {
    const [, peak] = /VmHWM:\s*(\d+)/.exec(await readFile(`/proc/${child.pid}/status`, 'utf8').catch(() => '')) ?? [];
    if (peak) megabytes = Number(peak) / 1024;
  }, 25);
  const [code] = await once(child, 'close').finally(() => clearInterval(sampler));
  if (!accepted.includes(code)) throw new Error(`${command} ${args[0]} ${args[1]} ended with ${code}:\n${tail}`);
  return { seconds: (performance.now() - started) / 1000, megabytes };
}

export async function timed(work: () => Promise<unknown>): Promise<Cost> {
  const started = performance.now();
  await work();
  return { seconds: (performance.now() - started) / 1000 };
}

/** The median cost of each. They take turns, so that a slow spell of the machine falls on all alike. */
export async function race<Name extends string>(
  rounds: number,
  works: Record<Name, () => Promise<Cost>>,
): Promise<Record<Name, Cost>> {
  const entries = Object.entries<() => Promise<Cost>>(works).map(([name, work]) => ({
    name,
    work,
    costs: [] as Cost[],
  }));
  for (let round = 0; round < rounds; round++) for (const { work, costs } of entries) costs.push(await work());
  return Object.fromEntries(entries.map(({ name, costs }) => [name, median(costs)])) as Record<Name, Cost>;
}

export function median(costs: readonly Cost[]): Cost {
  const middle = (key: keyof Cost): number | undefined =>
    costs.flatMap((cost) => cost[key] ?? []).sort((a, b) => a - b)[Math.floor(costs.length / 2)];
  return {
    seconds: middle('seconds') ?? 0,
    requests: middle('requests'),
    megabytes: middle('megabytes'),
    writeUnits: middle('writeUnits'),
    serverSeconds: middle('serverSeconds'),
  };
}
