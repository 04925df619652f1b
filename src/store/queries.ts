import assert from 'node:assert'
import { parseIdSeq, parseRrnSeq, stanCycleLength } from '../domain/identifiers.ts'
import { type Operation, type State, states } from '../domain/operation.ts'
import type { ReversalStage } from '../domain/reversal.ts'
import type { Driver } from './driver.ts'
import { normalizeRrn, selectHostRrnEntries } from './host-rrn-index.ts'
import { PaginatedQueries } from './paginated-queries.ts'
import { padParameters, prefixUpperBound, QueryExecutor } from './query-executor.ts'
import type { QueuedValue, QueueName, RecordName, StoredRecord } from './record-types.ts'

/** One client's operations, newest first. */
export interface OperationQuery {
  client: string
  reference?: string | undefined
  state?: State | undefined
  fromMs: number
  /** The exclusive cursor at which the page starts. */
  before: { createdAtMs: number; seq: number }
  limit: number
}

export interface PendingReversalCount {
  issuer: string
  stage: ReversalStage
  count: number
  oldestScheduledAtMs: number
}

const searchedStanCycleCount = 16
const maxHostRrnEntryCount = 200

/** Every read outside a transaction. Each is served by an index, whatever the size of the store. */
export class Queries {
  readonly paginated: PaginatedQueries
  readonly #executor: QueryExecutor

  constructor(driver: Driver) {
    this.#executor = new QueryExecutor(driver)
    this.paginated = new PaginatedQueries(this.#executor)
  }

  async findBySeq(seq: number | undefined): Promise<Operation | undefined> {
    return seq === undefined ? undefined : (await this.#executor.selectOperations('seq = ?', [seq]))[0]
  }

  async findById(id: string): Promise<Operation | undefined> {
    const operation = await this.findBySeq(parseIdSeq(id))
    return operation?.id === id ? operation : undefined
  }

  async findByRrn(rrn: string): Promise<Operation | undefined> {
    const operation = await this.findBySeq(parseRrnSeq(rrn))
    return operation?.rrn === rrn ? operation : undefined
  }

  /** Newest first. Several operations may match: hosts reuse RRNs, and some give a follow-up its original's. */
  async findByHostRrn(hostRrn: string): Promise<Operation[]> {
    const { prefix } = selectHostRrnEntries(hostRrn)
    const entries = await this.#executor.selectRecords<number>(
      'name >= ? AND name < ? ORDER BY name DESC LIMIT ?',
      [prefix, prefix + prefixUpperBound, maxHostRrnEntryCount],
    )
    const seqs = [...new Set(entries.map(({ value }) => value))]
    return (await Array.fromAsync(this.paginated.readBySeqs(seqs)))
      .flat()
      .filter((operation) => normalizeRrn(operation.hostRrn ?? '') === normalizeRrn(hostRrn))
      .sort((a, b) => b.seq - a.seq)
  }

  /** The operations that have `rrn` as the gateway's RRN or as the host's. */
  async findByAnyRrn(rrn: string): Promise<Operation[]> {
    const [own, assigned] = await Promise.all([this.findByRrn(rrn), this.findByHostRrn(rrn)])
    return own ? [own, ...assigned.filter(({ seq }) => seq !== own.seq)] : assigned
  }

  /** The operations that had `stan` in the last `searchedStanCycleCount` STAN cycles, newest first. */
  findByStan(stan: string): Promise<Operation[]> {
    if (!/^\d{6}$/.test(stan)) return Promise.resolve([])
    const newest = `((SELECT max(seq) FROM operations) / ${stanCycleLength} * ${stanCycleLength} + ?)`
    const seqs = Array.from(
      { length: searchedStanCycleCount },
      (_, cycle) => `${newest} - ${cycle * stanCycleLength}`,
    )
    return this.#executor.selectOperations(
      `seq IN (${seqs.join(', ')}) ORDER BY seq DESC`,
      seqs.map(() => Number(stan)),
    )
  }

  findByKey(client: string, key: string): Promise<Operation[]> {
    return this.#executor.selectOperations('client = ? AND key = ?', [client, key])
  }

  /** The state of the operation under each of `keys` that is stored. `keys` must not be empty. */
  async findStatesByKeys(client: string, keys: readonly string[]): Promise<Map<string, State>> {
    const paddedKeys = padParameters(keys)
    const sql = `SELECT key, state FROM operations WHERE client = ? AND key IN (?${',?'.repeat(paddedKeys.length - 1)})`
    return new Map(await this.#executor.selectRowsInBackground<[string, State]>(sql, [client, ...paddedKeys]))
  }

  /** The last `limit` operations whose key starts with `prefix`, in descending order of key. */
  findByKeyPrefix(client: string, prefix: string, limit: number): Promise<Operation[]> {
    const where = 'client = ? AND key >= ? AND key < ? ORDER BY key DESC LIMIT ?'
    return this.#executor.selectOperations(where, [client, prefix, prefix + prefixUpperBound, limit])
  }

  findFollowUps(rootSeq: number): Promise<Operation[]> {
    return this.#executor.selectOperations('family = ?', [rootSeq])
  }

  /** The operation `rootSeq`, and then its follow-ups. */
  async findGroup(rootSeq: number): Promise<Operation[]> {
    const root = await this.findBySeq(rootSeq)
    return root ? [root, ...(await this.findFollowUps(rootSeq))] : []
  }

  async listOperations({
    client,
    reference,
    state,
    fromMs,
    before,
    limit,
  }: OperationQuery): Promise<Operation[]> {
    const page = 'created_at >= ? AND (created_at, seq) < (?, ?) ORDER BY created_at DESC, seq DESC LIMIT ?'
    const bounds = [fromMs, before.createdAtMs, before.seq, limit]
    if (reference !== undefined) {
      assert(state === undefined, 'no index serves both a reference and a state')
      return this.#executor.selectOperations(`client = ? AND reference = ? AND ${page}`, [
        client,
        reference,
        ...bounds,
      ])
    }
    // One index serves every filter: with no state given, the newest of each state are merged.
    const merged = state === undefined ? states : [state]
    const newest = `SELECT * FROM (SELECT seq, created_at FROM operations WHERE state = ? AND client = ? AND ${page}) AS s`
    const seqs = `SELECT seq FROM (${merged.map(() => newest).join(' UNION ALL ')}) AS m ORDER BY created_at DESC, seq DESC LIMIT ?`
    const parameters = merged.flatMap((each) => [each, client, ...bounds])
    return this.#executor.selectOperations(`seq IN (${seqs}) ORDER BY created_at DESC, seq DESC`, [
      ...parameters,
      limit,
    ])
  }

  findExpired(nowMs: number, limit: number): Promise<Operation[]> {
    return this.#executor.selectOperations("state = 'EN_VUELO' AND due_at <= ? LIMIT ?", [nowMs, limit])
  }

  findDueReversals(issuer: string, nowMs: number, limit: number): Promise<Operation[]> {
    const where = "issuer = ? AND due_at <= ? AND state <> 'EN_VUELO' ORDER BY due_at LIMIT ?"
    return this.#executor.selectOperations(where, [issuer, nowMs, limit])
  }

  readNewestUnsentReversals(issuer: string, limit: number): Promise<Operation[]> {
    const where = "debt = 'unsent' AND issuer = ? ORDER BY owed_at DESC LIMIT ?"
    return this.#executor.selectOperations(where, [issuer, limit])
  }

  findInFlightDueAfter(atMs: number, limit: number): Promise<Operation[]> {
    return this.#executor.selectOperations("state = 'EN_VUELO' AND due_at > ? LIMIT ?", [atMs, limit])
  }

  findReversalsDueAfter(issuer: string, atMs: number, limit: number): Promise<Operation[]> {
    const where = "issuer = ? AND due_at > ? AND state <> 'EN_VUELO' ORDER BY due_at LIMIT ?"
    return this.#executor.selectOperations(where, [issuer, atMs, limit])
  }

  async countPendingReversals(): Promise<PendingReversalCount[]> {
    const rows = await this.#executor.selectRows<[string, ReversalStage, number, number]>(
      'SELECT issuer, debt, count(*), min(owed_at) FROM operations WHERE debt IS NOT NULL GROUP BY debt, issuer',
      [],
    )
    return rows.map(([issuer, stage, count, oldestScheduledAtMs]) => ({
      issuer,
      stage,
      count,
      oldestScheduledAtMs,
    }))
  }

  async findRecord<Value>(name: RecordName<Value>): Promise<StoredRecord<Value> | undefined> {
    return (await this.#executor.selectRecords<Value>('name = ?', [name]))[0]
  }

  listRecords<Value>(prefix: RecordName<Value>): Promise<StoredRecord<Value>[]> {
    return this.#executor.selectRecords('name >= ? AND name < ? ORDER BY name', [
      prefix,
      prefix + prefixUpperBound,
    ])
  }

  async countRecords(prefix: RecordName): Promise<number> {
    const sql = 'SELECT count(*) FROM records WHERE name >= ? AND name < ?'
    return (await this.#executor.selectRows<[number]>(sql, [prefix, prefix + prefixUpperBound]))[0]?.[0] ?? 0
  }

  findDueRecords<Value>(
    queue: QueueName<Value>,
    nowMs: number,
    limit: number,
  ): Promise<StoredRecord<Value>[]> {
    return this.#executor.selectRecords('queue = ? AND due_at <= ? ORDER BY due_at LIMIT ?', [
      queue,
      nowMs,
      limit,
    ])
  }

  findRecordsDueAfter(queue: string, atMs: number, limit: number): Promise<StoredRecord<QueuedValue>[]> {
    return this.#executor.selectRecords('queue = ? AND due_at > ? ORDER BY due_at LIMIT ?', [
      queue,
      atMs,
      limit,
    ])
  }

  /** The non-empty queues, found by a skip scan of the index. */
  async listQueues(): Promise<string[]> {
    const rows = await this.#executor.selectRows<[string]>(
      `WITH RECURSIVE skip_scan (queue) AS (
         SELECT min(queue) FROM records WHERE queue IS NOT NULL
         UNION ALL
         SELECT (SELECT min(queue) FROM records WHERE queue > skip_scan.queue) FROM skip_scan WHERE skip_scan.queue IS NOT NULL
       ) SELECT queue FROM skip_scan WHERE queue IS NOT NULL`,
      [],
    )
    return rows.flat()
  }
}
