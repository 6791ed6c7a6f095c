import { dump } from 'js-yaml';

/** `count` objects in equal parts of five kinds. The Deployments have no replicas. `changed` ConfigMaps differ. */
export function generatedPackage(namespace: string, count: number, changed = 0, prefix = 'app'): string {
  const documents = Array.from({ length: count / 5 }, (_, index) => {
    const labels = { app: `${prefix}-${index}` };
    const metadata = { name: labels.app, namespace, labels };
    const pod = {
      serviceAccountName: labels.app,
      containers: [{ name: 'app', image: 'nginx:1.27', envFrom: [{ configMapRef: { name: labels.app } }] }],
    };
    return [
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
      {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata,
        data: { LEVEL: index < changed ? 'debug' : 'info', PORT: '8080' },
      },
      { apiVersion: 'v1', kind: 'Secret', metadata, stringData: { token: `token-${index}` } },
      {
        apiVersion: 'v1',
        kind: 'Service',
        metadata,
        spec: { selector: labels, ports: [{ port: 80, targetPort: 8080 }] },
      },
      {
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        metadata,
        spec: { replicas: 0, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
      },
    ];
  });
  return documents
    .flat()
    .map((document) => dump(document, { noRefs: true }))
    .join('---\n');
}
