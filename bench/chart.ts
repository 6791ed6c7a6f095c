import type { Cost } from './measure.ts';

/** Bars of each tool's seconds for each step, on one scale. */
export function chart(
  title: string,
  steps: readonly string[],
  results: readonly { tool: string; costs: Cost[] }[],
): string {
  const longest = Math.max(...results.flatMap(({ costs }) => costs.map(({ seconds }) => seconds)));
  const topOf = (step: number, row = 0): number => 36 + (step * (results.length + 1) + row) * 18;
  const marks = steps.flatMap((step, index) => [
    `<text x="8" y="${topOf(index) + 12}" font-weight="bold">${step}</text>`,
    ...results.map(({ tool, costs }, row) => {
      const [seconds, y] = [costs[index]?.seconds ?? 0, topOf(index, row)];
      const width = Math.ceil((seconds / longest) * 440);
      return `<text x="100" y="${y + 12}">${tool}</text><rect x="160" y="${y}" width="${width}" height="14" fill="${tool === 'davit' ? '#0b6bcb' : '#9aa4b0'}"/><text x="${166 + width}" y="${y + 12}">${seconds.toFixed(1)} s</text>`;
    }),
  ]);
  return `<svg xmlns="http://www.w3.org/2000/svg" width="660" height="${topOf(steps.length)}" font-family="sans-serif" font-size="12"><title>${title}</title><rect width="100%" height="100%" fill="#fff"/><text x="8" y="20" font-size="14">${title}</text>\n${marks.join('\n')}\n</svg>\n`;
}
