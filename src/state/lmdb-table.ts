import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { RootDatabase } from 'lmdb';
import { type Condition, checkSize, type Item, type ItemKey, type Table } from './table.ts';

// Its CommonJS build is a few files where its ES build is many, and loads in two thirds of the time.
const { open }: typeof import('lmdb') = createRequire(import.meta.url)('lmdb');

type Stored = Omit<Item, keyof ItemKey>;

const keyOf = (partition: string, sort: string): Buffer => Buffer.from(`${partition}\0${sort}`);

/** The table as a local file. LMDB has one writer at a time across processes, which makes conditions atomic. */
export class LmdbTable implements Table {
  readonly #database: RootDatabase<Stored, Buffer>;

  constructor(folder: string) {
    // Without overlapping sync a write is on disk when it returns, as it must be before the cluster is touched.
    this.#database = open({ path: join(folder, 'state.mdb'), keyEncoding: 'binary', overlappingSync: false });
  }

  async get({ partition, sort }: ItemKey): Promise<Item | undefined> {
    this.#database.resetReadTxn();
    const stored = this.#database.get(keyOf(partition, sort));
    return stored && { partition, sort, ...stored };
  }

  async put(item: Item, condition: Condition): Promise<boolean> {
    checkSize(item);
    const { partition, sort, ...stored } = item;
    const key = keyOf(partition, sort);
    return this.#database.transactionSync(() => {
      const tag = this.#database.get(key)?.tag;
      const allowed =
        condition === 'always' || tag === item.tag || tag === (condition === 'absent' ? undefined : condition.tag);
      if (allowed) this.#database.putSync(key, stored);
      return allowed;
    });
  }

  async *query(partition: string, prefix: string, from = prefix): AsyncIterable<Item> {
    this.#database.resetReadTxn();
    const skipped = keyOf(partition, '').length;
    const end = Buffer.concat([keyOf(partition, prefix), Buffer.of(0xff)]);
    for (const { key, value } of this.#database.getRange({ start: keyOf(partition, from), end })) {
      yield { partition, sort: key.subarray(skipped).toString(), ...value };
    }
  }

  async delete({ partition, sort }: ItemKey): Promise<void> {
    this.#database.removeSync(keyOf(partition, sort));
  }

  close(): Promise<void> {
    return this.#database.close();
  }
}
