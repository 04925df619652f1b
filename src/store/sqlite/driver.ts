import type { Database, Statement } from 'better-sqlite3'
import { type Clock, sleep } from '../../runtime/clock.ts'
import type { BatchReadSet, CommitOutcome, Driver, Rows } from '../driver.ts'
import { type OperationRow, operationColumns, type RecordRow, recordColumns } from '../row-mapper.ts'
import { prepareCommit } from './commit.ts'
import { openDatabase, readFormat } from './schema.ts'
import { WriterThreads } from './writer-threads.ts'

const lockTimeoutMs = 2000

const operationsByKeySql = `SELECT ${operationColumns} FROM operations WHERE client = ? AND key = ?`
const operationsByGroupSql = `
  WITH originals AS (SELECT coalesce(family, seq) FROM operations WHERE seq IN (SELECT value FROM json_each(?)))
  SELECT ${operationColumns} FROM operations WHERE seq IN originals
  UNION ALL SELECT ${operationColumns} FROM operations WHERE family IN originals`
const recordsByNameSql = `
  SELECT ${recordColumns} FROM (SELECT value AS requested FROM json_each(?)) CROSS JOIN records ON name = requested`

export class SqliteDriver implements Driver {
  readonly isShared = false
  readonly #database: Database
  readonly #clock: Clock
  readonly #statements = new Map<string, Statement>()
  readonly #threads: WriterThreads | undefined
  readonly #commit: (rows: Rows) => CommitOutcome | Promise<CommitOutcome>
  readonly #read: (readSet: BatchReadSet) => Rows

  /** Without `commitsInThread`, all work is scheduled by `clock`, which keeps a simulation deterministic. */
  constructor(path: string, clock: Clock, { commitsInThread = false } = {}) {
    this.#database = openDatabase(path)
    // SQLite waits for a lock by sleeping, which would block the event loop.
    this.#database.pragma('busy_timeout = 0')
    this.#clock = clock
    // The first read in WAL mode creates the files whose ids the threads record.
    readFormat(this.#database)
    const threads = commitsInThread ? new WriterThreads(path, this.#database) : undefined
    this.#threads = threads
    this.#commit = threads ? (rows) => threads.commit(rows) : prepareCommit(this.#database)
    this.#read = this.#database.transaction(({ keys, groups, records }: BatchReadSet) => ({
      operations: [
        ...keys.flatMap((key) => this.#selectRows<OperationRow>(operationsByKeySql, key)),
        ...this.#selectRowsByValues<OperationRow>(operationsByGroupSql, groups),
      ],
      records: this.#selectRowsByValues<RecordRow>(recordsByNameSql, records),
    }))
  }

  nowMs(): number {
    return this.#clock.nowMs()
  }

  read(readSet: BatchReadSet): Promise<Rows> {
    return this.#retryWhileLocked(() => this.#read(readSet))
  }

  commit(rows: Rows): Promise<CommitOutcome> {
    return this.#retryWhileLocked(() => this.#commit(rows))
  }

  query<Row extends unknown[]>(sql: string, parameters: readonly (string | number)[]): Promise<Row[]> {
    return this.#retryWhileLocked(() => this.#selectRows<Row>(sql, parameters))
  }

  queryInBackground<Row extends unknown[]>(
    sql: string,
    parameters: readonly (string | number)[],
  ): Promise<Row[]> {
    const threads = this.#threads
    if (threads === undefined) return this.query(sql, parameters)
    return this.#retryWhileLocked(() => threads.query(sql, parameters) as Promise<Row[]>)
  }

  async close(): Promise<void> {
    await this.#threads?.close()
    this.#database.close()
  }

  #selectRows<Row>(sql: string, parameters: readonly unknown[]): Row[] {
    const statement = this.#statements.getOrInsertComputed(sql, () => this.#database.prepare(sql).raw())
    return statement.all(parameters) as Row[]
  }

  #selectRowsByValues<Row>(sql: string, values: readonly unknown[]): Row[] {
    return values.length === 0 ? [] : this.#selectRows(sql, [JSON.stringify(values)])
  }

  /** An operator's command may hold the write lock briefly. */
  async #retryWhileLocked<Result>(action: () => Result | Promise<Result>): Promise<Result> {
    const deadlineAtMs = this.#clock.monotonicMs() + lockTimeoutMs
    for (;;) {
      try {
        return await action()
      } catch (error) {
        const isLocked = (error as { code?: string }).code?.startsWith('SQLITE_BUSY')
        if (!isLocked || this.#clock.monotonicMs() > deadlineAtMs) throw error
        await sleep(this.#clock, 1)
      }
    }
  }
}
