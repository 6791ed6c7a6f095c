import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { bed, eventually } from './bed.ts';
import { DAVIT } from './cli.ts';

export const KEYS = { up: '\x1b[A', down: '\x1b[B', enter: '\r' };

// Node cannot open a pseudo-terminal by itself, and the test bed has Python.
const ON_A_TERMINAL = `
import os, pty, sys
status = pty.spawn(['sh', '-c', 'stty cols 80 rows 24; exec "$@"', 'sh', *sys.argv[1:]])
sys.exit(os.waitstatus_to_exitcode(status))`;

/** The built CLI on a real pseudo-terminal. */
export function onTerminal(davit, args, env = {}) {
  return terminalFor([process.execPath, DAVIT, ...args], { DAVIT_HOME: davit.home, ...env });
}

/** An interactive shell, started in its home folder. */
export function shellOnTerminal(command, home) {
  return terminalFor(command, { HOME: home, ZDOTDIR: home }, home);
}

function terminalFor(command, env, cwd) {
  const child = spawn(join(bed.bin, 'python'), ['-c', ON_A_TERMINAL, ...command], {
    cwd,
    env: { ...process.env, TERM: 'xterm', CI: '', NO_COLOR: '', ...env },
    timeout: 60_000,
  });
  const terminal = {
    raw: '',
    read: 0,
    /** Waits for text that comes after what was last waited for. */
    async see(text) {
      const at = () => stripVTControlCharacters(terminal.raw).indexOf(text, terminal.read);
      await eventually(() => at() >= 0, 15).catch(() =>
        Promise.reject(new Error(`No "${text}" in:\n${stripVTControlCharacters(terminal.raw)}`)),
      );
      terminal.read = at() + text.length;
    },
    press: (...keys) => child.stdin.write(keys.join('')),
    exit: once(child, 'close').then(([code]) => code),
  };
  child.stdout.setEncoding('utf8').on('data', (text) => {
    terminal.raw += text;
  });
  return terminal;
}
