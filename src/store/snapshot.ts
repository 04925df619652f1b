import type { Driver, Rows } from './driver.ts'
import type { RecordName } from './record-types.ts'
import {
  type OperationRow,
  operationColumns,
  type RecordRow,
  recordColumns,
  rowToRecord,
} from './row-mapper.ts'

/** A point-in-time view of a whole store, which stays consistent for as long as it is open. */
export interface StoreSnapshot extends Pick<Driver, 'query'>, AsyncDisposable {
  /** By the store's clock, and no later than the start of the snapshot. */
  readonly atMs: number
  /** The `schemaVersion` that its rows are in. */
  readonly format: number
}

/** A location for a store, locked for exclusive use. */
export interface Destination extends AsyncDisposable {
  /** The store at this location, if there is a readable one. */
  readonly current: StoreSnapshot | undefined
  /** The column by which to scan `current`'s records. SQLite's `rowid` needs no index, which may be corrupt. */
  readonly recordKey: 'rowid' | 'name'
  nowMs(): number
  /** Atomically replaces the store with `pages`. Resolves to the new location of the previous store, if any. */
  replace(pages: AsyncIterable<Rows>): Promise<string | undefined>
}

const rowsPerPage = 2000

/** Every row, in an order that is the same on both databases. */
export async function* readPages(snapshot: Pick<StoreSnapshot, 'query'>): AsyncGenerator<Rows> {
  for await (const operations of readTablePages<OperationRow>(
    snapshot,
    operationColumns,
    'operations',
    'seq',
    0,
  )) {
    yield { operations, records: [] }
  }
  for await (const records of readTablePages<RecordRow>(snapshot, recordColumns, 'records', 'name', '')) {
    yield { operations: [], records }
  }
}

async function* readTablePages<Row extends OperationRow | RecordRow>(
  snapshot: Pick<StoreSnapshot, 'query'>,
  columns: string,
  table: string,
  keyColumn: string,
  firstKey: Row[0],
): AsyncGenerator<Row[]> {
  const sql = `SELECT ${columns} FROM ${table} WHERE ${keyColumn} > ? ORDER BY ${keyColumn} LIMIT ${rowsPerPage}`
  for (let afterKey = firstKey; ;) {
    const rows = await snapshot.query<Row>(sql, [afterKey])
    const lastRow = rows.at(-1)
    if (lastRow === undefined) return
    afterKey = lastRow[0]
    yield rows
  }
}

export async function readRecord<Value>(
  snapshot: StoreSnapshot,
  name: RecordName<Value>,
): Promise<Value | undefined> {
  const [row] = await snapshot.query<RecordRow>(`SELECT ${recordColumns} FROM records WHERE name = ?`, [name])
  return row && rowToRecord<Value>(row).value
}

/** Digits only, for use in a file name or schema name. */
export const formatTimeLabel = (atMs: number): string => new Date(atMs).toISOString().replace(/\D/g, '')
