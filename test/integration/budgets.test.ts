import { expect, test } from '@jest/globals';
import { generatedPackage } from '../bed/generated-package.ts';
import { writeUnitsOf } from '../bed/service/capacity-units.ts';
import { checkAll, remoteStack, useService } from '../support/service.ts';

// The usual lease, because renewing it is a write.
const handle = useService(() => ({ leaseSeconds: undefined }));

test('1,000 objects stay within their DynamoDB write units: 500 to create, 200 to change 10, 3 for a check', async () => {
  const { service } = handle;
  const stack = await remoteStack(handle);
  const unitsOf = async (work) => {
    const before = service.calls.length;
    await work();
    await service.settle();
    return writeUnitsOf(service.calls.slice(before));
  };
  const created = await unitsOf(() => stack.upload(generatedPackage(stack.namespace, 1000)));
  const changed = await unitsOf(() => stack.upload(generatedPackage(stack.namespace, 1000, 10)));
  await checkAll(handle);
  const checked = await unitsOf(() => checkAll(handle));
  await service.api('DELETE', stack.url);
  await service.settle();
  expect(await stack.states()).toEqual(['apply succeeded', 'apply succeeded', 'destroy succeeded']);
  expect(created).toBeGreaterThan(10);
  expect(created).toBeLessThanOrEqual(500);
  expect(changed).toBeLessThanOrEqual(200);
  expect(checked).toBeLessThanOrEqual(3);
});
