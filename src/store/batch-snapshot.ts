import type { Operation } from '../domain/operation.ts'
import type { BatchReadSet, Rows } from './driver.ts'
import { type OperationRow, type RecordRow, rowToOperation, rowToRecord } from './row-mapper.ts'
import type { PendingTransaction, TransactionSnapshot } from './transaction.ts'

const formatKeyName = (client: string, key: string): string => `${client} ${key}`

export function mergeReadSets(transactions: readonly PendingTransaction[]): BatchReadSet {
  const keys: BatchReadSet['keys'] = []
  const groups = new Set<number>()
  const records: string[] = []
  for (const { readSet, isKeyLookupSkipped, cachedGroup } of transactions) {
    if (readSet.key !== undefined && !isKeyLookupSkipped) keys.push(readSet.key)
    if (readSet.group !== undefined && cachedGroup === undefined) groups.add(readSet.group)
    if (readSet.records !== undefined) for (const name of readSet.records) records.push(name)
  }
  return { keys, groups: [...groups], records }
}

/** The rows of one batch read, from which each transaction's snapshot is built. */
export class BatchSnapshot {
  readonly #operationsByKey = new Map<string, Operation>()
  readonly #groupsBySeq = new Map<number, Operation[]>()
  readonly #records = new Map<string, RecordRow>()

  constructor({ operations, records }: Rows) {
    for (const row of operations.toSorted(compareOriginalsFirst)) {
      if (this.#groupsBySeq.has(row[0])) continue
      const operation = rowToOperation(row)
      const group = this.#groupsBySeq.get(operation.rootSeq) ?? []
      group.push(operation)
      this.#groupsBySeq.set(operation.seq, group)
      this.#operationsByKey.set(formatKeyName(operation.client, operation.key), operation)
    }
    for (const row of records) this.#records.set(row[0], row)
  }

  createTransactionSnapshot({
    readSet: { key, group },
    cachedGroup,
  }: PendingTransaction): TransactionSnapshot {
    return {
      existingOperation:
        key && this.#operationsByKey.size > 0
          ? this.#operationsByKey.get(formatKeyName(key[0], key[1]))
          : undefined,
      group: cachedGroup ?? this.#groupsBySeq.get(group ?? 0) ?? [],
      record: this.#findRecord,
    }
  }

  /** Returns 0 if no record has `name`. */
  getRecordVersion(name: string): number {
    return this.#findRecordRow(name)?.[1] ?? 0
  }

  /** Most batches read no record, and a lookup would intern `name`. */
  #findRecordRow(name: string): RecordRow | undefined {
    return this.#records.size === 0 ? undefined : this.#records.get(name)
  }

  readonly #findRecord: TransactionSnapshot['record'] = (name) => {
    const row = this.#findRecordRow(name)
    return row && rowToRecord(row)
  }
}

const compareOriginalsFirst = (a: OperationRow, b: OperationRow): number =>
  Number(a[2] !== null) - Number(b[2] !== null) || a[0] - b[0]
