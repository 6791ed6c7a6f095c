import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { bed, folderWith, newNamespace } from '../support/bed.ts';
import { newCli } from '../support/cli.ts';
import * as m from '../support/manifests.ts';

/** What a proxy says to each of the client's opening messages, before it passes bytes on. */
const HANDSHAKES = {
  http: [Buffer.from('HTTP/1.1 200 OK\r\n\r\n')],
  socks5: [Buffer.of(5, 0), Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0)],
};

test.each(Object.keys(HANDSHAKES))(
  "the built command goes through its kubeconfig's %s proxy, and still checks the certificate",
  async (scheme) => {
    let tunnels = 0;
    const proxy = createServer(async (client) => {
      client.on('error', () => {});
      for (const answer of HANDSHAKES[scheme]) await once(client, 'data').then(() => client.write(answer));
      const server = connect(Number(new URL(bed.admin.server).port), '127.0.0.1').on('error', () => {});
      client.pipe(server).pipe(client);
      tunnels++;
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    const config = JSON.parse(readFileSync(bed.kubeconfig, 'utf8'));
    config.clusters[0].cluster['proxy-url'] = `${scheme}://127.0.0.1:${proxy.address().port}`;
    const KUBECONFIG = join(folderWith({ config: JSON.stringify(config) }), 'config');
    const input = m.asYaml([m.configMap('c')]);
    const args = ['apply', '-', '--stack', 'app', '-n', await newNamespace()];
    const result = await newCli({ KUBECONFIG })(args, { input });
    const impostor = await newCli({ KUBECONFIG })([...args, '--tls-server-name', 'other.invalid'], { input });
    proxy.close();
    expect([impostor.code, impostor.stderr]).toEqual([1, expect.stringContaining('does not match')]);
    expect([result.code, result.stdout + result.stderr]).toEqual([0, expect.stringContaining('1 created')]);
    expect(tunnels).toBeGreaterThan(0);
  },
);
