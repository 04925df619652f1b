import type { Operation } from '../domain/operation.ts'
import { type Driver, StoreUnavailableError } from './driver.ts'
import type { StoredRecord } from './record-types.ts'
import {
  type OperationRow,
  operationColumns,
  type RecordRow,
  recordColumns,
  rowToOperation,
  rowToRecord,
} from './row-mapper.ts'

type Parameters = readonly (string | number)[]

/** Names and keys are ASCII, so `prefix + prefixUpperBound` sorts after every value that starts with `prefix`. */
export const prefixUpperBound = '\x7f'

/** Pads `values` to a power of two with a value that no name or key has, so that few statements are prepared. */
export const padParameters = (values: readonly string[]): string[] =>
  Array.from({ length: 2 ** Math.ceil(Math.log2(values.length)) }, (_, index) => values[index] ?? '')

/** Runs queries, and maps their rows to operations and records. */
export class QueryExecutor {
  readonly #driver: Driver

  constructor(driver: Driver) {
    this.#driver = driver
  }

  async selectOperations(where: string, parameters: Parameters): Promise<Operation[]> {
    const sql = `SELECT ${operationColumns} FROM operations WHERE ${where}`
    return (await this.selectRows<OperationRow>(sql, parameters)).map(rowToOperation)
  }

  async selectRecords<Value>(where: string, parameters: Parameters): Promise<StoredRecord<Value>[]> {
    const sql = `SELECT ${recordColumns} FROM records WHERE ${where}`
    return (await this.selectRows<RecordRow>(sql, parameters)).map(rowToRecord<Value>)
  }

  selectRows<Row extends unknown[]>(sql: string, parameters: Parameters): Promise<Row[]> {
    return this.#runQuery(this.#driver.query, sql, parameters)
  }

  /** Keeps the work off the event loop, at the cost of some latency. */
  selectRowsInBackground<Row extends unknown[]>(sql: string, parameters: Parameters): Promise<Row[]> {
    return this.#runQuery(this.#driver.queryInBackground ?? this.#driver.query, sql, parameters)
  }

  async #runQuery<Row extends unknown[]>(
    query: Driver['query'],
    sql: string,
    parameters: Parameters,
  ): Promise<Row[]> {
    try {
      return (await query.call(this.#driver, sql, parameters)) as Row[]
    } catch (cause) {
      throw new StoreUnavailableError(cause)
    }
  }
}
