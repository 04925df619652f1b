import type { Operation, OperationGroup } from '../domain/operation.ts'
import type { RecordName, RecordWrite, StoredRecord } from './record-types.ts'

/** The rows that a transaction reads. */
export interface ReadSet {
  /**
   * The lookup may be skipped, leaving `existingOperation` undefined, so any write that follows must insert this key.
   */
  readonly key?: readonly [client: string, key: string]
  /** The `seq` of any operation of the group. */
  readonly group?: number
  readonly records?: readonly RecordName[]
}

export interface TransactionSnapshot {
  /** The operation that is stored under `ReadSet.key`. */
  readonly existingOperation: Operation | undefined
  readonly group: OperationGroup
  record<Value>(name: RecordName<Value>): StoredRecord<Value> | undefined
}

export interface WriteSet<Result> {
  readonly result: Result
  readonly operations?: readonly Operation[]
  /** A record that is not in `ReadSet.records` must be new. */
  readonly records?: readonly RecordWrite[]
}

/** Must be synchronous and free of side effects, because it runs again whenever a row that it read has changed. */
export type TransactionFunction<Result> = (rows: TransactionSnapshot, nowMs: number) => WriteSet<Result>

export interface PendingTransaction {
  readonly readSet: ReadSet
  /** Of `readSet.key`, without its client. */
  readonly keyHash: number | undefined
  /** True if `readSet.key` is assumed to be unused, without a lookup. */
  readonly isKeyLookupSkipped: boolean
  /** The group of `readSet.group`, if it comes from the `GroupCache` and not from a read. */
  readonly cachedGroup: OperationGroup | undefined
  readonly execute: TransactionFunction<unknown>
  resolve(result: unknown): void
  reject(error: unknown): void
}
