import assert from 'node:assert'
import type { Operation, OperationGroup } from '../domain/operation.ts'
import type { BatchSnapshot } from './batch-snapshot.ts'
import type { Rows } from './driver.ts'
import type { GroupWrite } from './group-cache.ts'
import { hashName } from './name-hash.ts'
import { operationToRow, recordToRow } from './row-mapper.ts'
import type { PendingTransaction, TransactionSnapshot, WriteSet } from './transaction.ts'

interface ExecutedTransaction extends Required<WriteSet<unknown>>, GroupWrite {
  readonly transaction: PendingTransaction
}

/** The writes of many transactions, combined into one commit. */
export class CommitBatch {
  readonly writes: Rows = { operations: [], records: [] }
  /** Transactions whose results are valid only if the commit succeeds. */
  readonly writingTransactions: ExecutedTransaction[] = []
  /** The `rootSeq` of each changed group, and the hash of each changed key and record name. A collision only defers. */
  readonly #changedIds = new Set<number>()
  /** Their rows are mapped in a loop of their own, which keeps that code in the CPU caches. */
  readonly #unmappedTransactions: ExecutedTransaction[] = []

  /**
   * Returns the transactions that must be retried after a new read. `batchSnapshot` may lack the writes of
   * `earlierBatches`.
   */
  executeTransactions(
    transactions: readonly PendingTransaction[],
    batchSnapshot: BatchSnapshot,
    earlierBatches: readonly CommitBatch[],
    nowMs: number,
  ): PendingTransaction[] {
    const changedIdSets = [...new Set([this, ...earlierBatches])].map((batch) => batch.#changedIds)
    function isChanged(id: number): boolean {
      for (const changedIds of changedIdSets) if (changedIds.has(id)) return true
      return false
    }
    const deferred: PendingTransaction[] = []
    for (const transaction of transactions) {
      const snapshot = batchSnapshot.createTransactionSnapshot(transaction)
      if (
        isStale(transaction, snapshot, isChanged) ||
        !this.#executeTransaction(transaction, snapshot, nowMs)
      )
        deferred.push(disableCachedReads(transaction))
    }
    for (const executed of this.#unmappedTransactions.splice(0)) {
      if (!this.#addRows(executed, batchSnapshot)) deferred.push(disableCachedReads(executed.transaction))
    }
    return deferred
  }

  /** Returns false if `transaction` must run again on the stored rows. */
  #executeTransaction(
    transaction: PendingTransaction,
    snapshot: TransactionSnapshot,
    nowMs: number,
  ): boolean {
    try {
      const writeSet = transaction.execute(snapshot, nowMs)
      // Only an operation's version validates a cached group.
      if (writeSet.operations?.length || (writeSet.records?.length && !transaction.cachedGroup)) {
        this.#addChanges(transaction, writeSet, snapshot.group)
        return true
      }
      if (hasReadStore(transaction)) transaction.resolve(writeSet.result)
    } catch (error) {
      if (hasReadStore(transaction)) transaction.reject(error)
    }
    return hasReadStore(transaction)
  }

  #addChanges(
    transaction: PendingTransaction,
    { result, operations = [], records = [] }: WriteSet<unknown>,
    group: OperationGroup,
  ): void {
    const { readSet, keyHash } = transaction
    this.#unmappedTransactions.push({
      transaction,
      result,
      group,
      operations: includeOriginal(operations, group[0]),
      records,
    })
    for (const { rootSeq, version, key } of operations) {
      this.#changedIds.add(rootSeq)
      if (version === 0) this.#changedIds.add(key === readSet.key?.[1] ? (keyHash as number) : hashName(key))
    }
    for (const { name } of records) this.#changedIds.add(hashName(name))
  }

  /** Adds all the rows of `transaction` or, if a value cannot be stored, none. Returns as `#executeTransaction` does. */
  #addRows(executed: ExecutedTransaction, batchSnapshot: BatchSnapshot): boolean {
    const { transaction, operations, records } = executed
    const { operations: operationRows, records: recordRows } = this.writes
    const [operationCount, recordCount] = [operationRows.length, recordRows.length]
    try {
      for (const operation of operations) operationRows.push(operationToRow(operation))
      for (const record of records) {
        const version = batchSnapshot.getRecordVersion(record.name)
        if (record.value !== undefined || version > 0) recordRows.push(recordToRow(record, version))
      }
      this.writingTransactions.push(executed)
      return true
    } catch (error) {
      operationRows.length = operationCount
      recordRows.length = recordCount
      if (hasReadStore(transaction)) transaction.reject(error)
      return hasReadStore(transaction)
    }
  }
}

/** Only a commit validates a skipped key lookup or a cached group, so no other result of theirs is final. */
const hasReadStore = ({ isKeyLookupSkipped, cachedGroup }: PendingTransaction): boolean =>
  !isKeyLookupSkipped && cachedGroup === undefined

export function disableCachedReads(transaction: PendingTransaction): PendingTransaction {
  return { ...transaction, isKeyLookupSkipped: false, cachedGroup: undefined }
}

function isStale(
  { keyHash, readSet: { records } }: PendingTransaction,
  { existingOperation, group }: TransactionSnapshot,
  isChanged: (id: number) => boolean,
): boolean {
  return (
    (keyHash !== undefined && isChanged(keyHash)) ||
    (existingOperation !== undefined && isChanged(existingOperation.rootSeq)) ||
    (group[0] !== undefined && isChanged(group[0].seq)) ||
    records?.some((name) => isChanged(hashName(name))) === true
  )
}

/** Every write to a group rewrites its original, so the original's version guards the whole group. */
function includeOriginal(
  operations: readonly Operation[],
  original: Operation | undefined,
): readonly Operation[] {
  const first = operations[0]
  if (first === undefined || operations.some(({ seq }) => seq === first.rootSeq)) return operations
  assert(
    original?.seq === first.rootSeq,
    `follow-up seq=${first.seq} was written without reading group ${first.rootSeq}`,
  )
  return [original, ...operations]
}
