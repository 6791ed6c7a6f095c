import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { bed, folderWith } from '../support/bed.ts';
import { newCli } from '../support/cli.ts';
import { shellOnTerminal } from '../support/terminal.ts';

async function homeWith(shell, file) {
  return folderWith({ [file]: (await newCli()(['completion', shell])).stdout, 'manifests/a.yaml': '' });
}

test.each([
  ['bash', 'bash', '.bashrc', []],
  ['zsh', join(bed.bin, 'zsh'), '.zshrc', ['-d']],
])('%s completes commands, flags and paths', async (name, program, file, args) => {
  const terminal = shellOnTerminal([program, ...args], await homeWith(name, file));
  terminal.press('davit() { echo "<$*>"; }; echo "$((6 * 7))"\r');
  await terminal.see('42');
  terminal.press('davit des\tmanif\ta\t--dry\t\r');
  await terminal.see('<destroy manifests/a.yaml --dry-run>');
  terminal.press('exit\r');
  await terminal.exit;
});

test('fish completes commands, flags and paths', async () => {
  const home = await homeWith('fish', 'davit.fish');
  const complete = (line) =>
    execFileSync(join(bed.bin, 'fish'), ['--no-config', '-c', `source davit.fish; complete -C '${line}'`], {
      cwd: home,
      env: { HOME: home },
      encoding: 'utf8',
    }).trim();
  expect(['davit des', 'davit destroy manif', 'davit destroy . --dry-r'].map(complete)).toEqual([
    'destroy',
    'manifests/',
    '--dry-run',
  ]);
});
