import type { Clock } from '../runtime/clock.ts'
import type { Driver } from './driver.ts'
import { padParameters, QueryExecutor } from './query-executor.ts'
import type { RecordName } from './record-types.ts'

interface PendingRead {
  readonly name: string
  resolve(json: string | undefined): void
  reject(error: unknown): void
}

const maxBatchSize = 256
/** A smaller batch costs less than waking the query thread. */
const minBackgroundBatchSize = 16

const sqlByBatchSize = new Map<number, string>()

function buildSql(batchSize: number): string {
  const rows = Array.from({ length: batchSize }, (_, index) => `(${index}, ?)`)
  return `WITH requested (ordinal, requested_name) AS (VALUES ${rows.join(', ')})
    SELECT ordinal, value FROM requested CROSS JOIN records WHERE name = requested_name`
}

/** Reads the records that are requested in one event loop iteration with one query. */
export class BatchedRecordReader {
  readonly #executor: QueryExecutor
  readonly #clock: Clock
  readonly #pending: PendingRead[] = []

  constructor(driver: Driver, clock: Clock) {
    this.#executor = new QueryExecutor(driver)
    this.#clock = clock
  }

  /** Sees every commit that ended before the call. Rejects with `StoreUnavailableError`. */
  async readValue<Value>(name: RecordName<Value>): Promise<Value | undefined> {
    const json = await new Promise<string | undefined>((resolve, reject) => {
      if (this.#pending.push({ name, resolve, reject }) === 1) this.#clock.setImmediate(this.#readPending)
    })
    return json === undefined ? undefined : JSON.parse(json)
  }

  readonly #readPending = (): void => {
    while (this.#pending.length > 0) void this.#readBatch(this.#pending.splice(0, maxBatchSize))
  }

  async #readBatch(batch: PendingRead[]): Promise<void> {
    const names = padParameters(batch.map(({ name }) => name))
    const sql = sqlByBatchSize.getOrInsertComputed(names.length, buildSql)
    try {
      const rows = await (batch.length < minBackgroundBatchSize
        ? this.#executor.selectRows<[number, string]>(sql, names)
        : this.#executor.selectRowsInBackground<[number, string]>(sql, names))
      const values = new Map(rows)
      for (const [index, { resolve }] of batch.entries()) resolve(values.get(index))
    } catch (error) {
      for (const { reject } of batch) reject(error)
    }
  }
}
