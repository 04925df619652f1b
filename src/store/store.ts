import type { Clock } from '../runtime/clock.ts'
import { BatchSnapshot, mergeReadSets } from './batch-snapshot.ts'
import { BatchedRecordReader } from './batched-record-reader.ts'
import { ClockStepDetector } from './clock-step-detector.ts'
import { CommitBatch, disableCachedReads } from './commit-batch.ts'
import { type Driver, StoreUnavailableError } from './driver.ts'
import { GroupCache } from './group-cache.ts'
import { IdempotencyKeyFilter } from './idempotency-key-filter.ts'
import { hashName } from './name-hash.ts'
import { Queries } from './queries.ts'
import type { PendingTransaction, ReadSet, TransactionFunction } from './transaction.ts'

/** A long queue is executed in parts, so that one part is synced while the next executes. */
const transactionsPerRead = { min: 128, max: 500 }
const maxTransactionsPerCommit = 1000
const maxRetryCount = 100

/**
 * The only write path. Transactions execute as they arrive, and all that execute during one commit share the next
 * (group commit). Concurrency is optimistic: no lock is held, and a commit checks the version of each row.
 */
export class Store {
  readonly queries: Queries
  readonly recordReader: BatchedRecordReader
  readonly driver: Driver
  readonly stepDetector: ClockStepDetector
  readonly #clock: Clock
  /** Undefined for a shared store, where the first request with a key may have reached another node. */
  readonly #keyFilter: IdempotencyKeyFilter | undefined
  readonly #groupCache = new GroupCache()
  readonly #waiting: PendingTransaction[] = []
  /** Transactions to execute again after a commit, oldest first. They take precedence over `#waiting`. */
  readonly #deferred: PendingTransaction[] = []
  #hasCommitEnded = false
  /** The batch that accepts new writes. */
  #openBatch = new CommitBatch()
  #committingBatch = new CommitBatch()
  #executionLoop: Promise<void> | undefined
  #commitLoop: Promise<void> | undefined
  #isWritable = true

  constructor(driver: Driver, clock: Clock) {
    this.driver = driver
    this.queries = new Queries(driver)
    this.recordReader = new BatchedRecordReader(driver, clock)
    this.#clock = clock
    this.stepDetector = new ClockStepDetector({
      nowMs: () => driver.nowMs(),
      monotonicMs: () => clock.monotonicMs(),
    })
    this.#keyFilter = driver.isShared ? undefined : new IdempotencyKeyFilter()
  }

  /** Whether the last commit succeeded. */
  get isWritable(): boolean {
    return this.#isWritable
  }

  nowMs(): number {
    return this.driver.nowMs()
  }

  /**
   * How far `nowMs()` has stepped forward in the last `windowMs`. Subtract it before concluding that a wait of
   * `windowMs` has elapsed. Steps are detected at calls to this method, which the expiry task makes at each poll.
   */
  measureForwardStepsMs(windowMs: number): number {
    return this.stepDetector.measureForwardStepsMs(windowMs)
  }

  /**
   * Resolves once the writes of `execute` are durable. Rejects with `StoreUnavailableError`, or with the error that
   * `execute` threw.
   */
  transact<Result>(readSet: ReadSet, execute: TransactionFunction<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const keyHash = readSet.key && hashName(readSet.key[1])
      const isKeyLookupSkipped = keyHash !== undefined && this.#keyFilter?.isLikelyNew(keyHash) === true
      // An operation that is found by its key must be a member of the same snapshot's group.
      const cachedGroup =
        readSet.key || readSet.group === undefined ? undefined : this.#groupCache.takeGroup(readSet.group)
      this.#waiting.push({ readSet, keyHash, isKeyLookupSkipped, cachedGroup, execute, resolve, reject })
      this.#startExecutionLoop()
    })
  }

  async close(): Promise<void> {
    while (this.#executionLoop || this.#commitLoop) await Promise.all([this.#executionLoop, this.#commitLoop])
    await this.driver.close()
  }

  get #canResumeDeferred(): boolean {
    return this.#deferred.length > 0 && (this.#hasCommitEnded || this.#commitLoop === undefined)
  }

  get #canExecute(): boolean {
    return (
      (this.#waiting.length > 0 || this.#canResumeDeferred) &&
      this.#openBatch.writingTransactions.length < maxTransactionsPerCommit
    )
  }

  #startExecutionLoop(): void {
    if (this.#executionLoop === undefined && this.#canExecute) this.#executionLoop = this.#runExecutionLoop()
  }

  async #runExecutionLoop(): Promise<void> {
    do {
      await new Promise<void>((resolve) => this.#clock.setImmediate(resolve))
      const transactions = this.#takeNextTransactions()
      // Either batch may commit during the read, so the snapshot may lack its writes.
      const uncommittedBatches = [this.#committingBatch, this.#openBatch]
      const snapshot = await this.#readSnapshot(transactions)
      if (snapshot)
        this.#deferred.push(
          ...this.#openBatch.executeTransactions(transactions, snapshot, uncommittedBatches, this.nowMs()),
        )
      if (this.#openBatch.writingTransactions.length > 0) this.#commitLoop ??= this.#runCommitLoop()
    } while (this.#canExecute)
    this.#executionLoop = undefined
  }

  #takeNextTransactions(): PendingTransaction[] {
    const count = Math.min(
      transactionsPerRead.max,
      Math.max(transactionsPerRead.min, this.#waiting.length >> 1),
    )
    const resumed = this.#canResumeDeferred ? this.#deferred.splice(0) : []
    this.#hasCommitEnded = false
    return resumed.concat(this.#waiting.splice(0, count))
  }

  async #runCommitLoop(): Promise<void> {
    do {
      this.#committingBatch = this.#openBatch
      this.#openBatch = new CommitBatch()
      this.#startExecutionLoop()
      await this.#commitBatch(this.#committingBatch)
      this.#committingBatch = new CommitBatch()
      this.#hasCommitEnded = true
    } while (this.#openBatch.writingTransactions.length > 0)
    this.#commitLoop = undefined
    this.#startExecutionLoop()
  }

  /** Resolves, rejects or defers each transaction of `batch`. */
  async #commitBatch(batch: CommitBatch, retryCount = 0): Promise<void> {
    const transactions = batch.writingTransactions.map(({ transaction }) => transaction)
    try {
      if ((await this.driver.commit(batch.writes)) === 'committed') {
        this.#isWritable = true
        for (const executed of batch.writingTransactions) {
          this.#groupCache.addCommittedWrite(executed)
          executed.transaction.resolve(executed.result)
        }
        return
      }
    } catch (cause) {
      // A stored key must replay even on a full disk, so a transaction that skipped its key lookup is retried with
      // the lookup.
      const { unverified = [], verified = [] } = Object.groupBy(transactions, (transaction) =>
        transaction.isKeyLookupSkipped ? 'unverified' : 'verified',
      )
      this.#deferred.unshift(...unverified.map(disableCachedReads))
      return this.#rejectTransactions(verified, cause)
    }
    if (retryCount === maxRetryCount)
      return this.#rejectTransactions(transactions, { code: 'too many conflicts' })
    if (transactions.some(({ isKeyLookupSkipped }) => isKeyLookupSkipped)) this.#keyFilter?.suspendFilter()
    const retryBatch = await this.#executeAgain(transactions.map(disableCachedReads))
    if (retryBatch.writingTransactions.length > 0) await this.#commitBatch(retryBatch, retryCount + 1)
  }

  /**
   * Retries `transactions` in a batch of their own. Adding new transactions could cause conflicts indefinitely
   * (starvation).
   */
  async #executeAgain(transactions: PendingTransaction[]): Promise<CommitBatch> {
    const batch = new CommitBatch()
    const snapshot = await this.#readSnapshot(transactions)
    if (snapshot)
      this.#deferred.unshift(...batch.executeTransactions(transactions, snapshot, [], this.nowMs()))
    return batch
  }

  async #readSnapshot(transactions: PendingTransaction[]): Promise<BatchSnapshot | undefined> {
    try {
      const readSet = mergeReadSets(transactions)
      const isEmpty = readSet.keys.length + readSet.groups.length + readSet.records.length === 0
      return new BatchSnapshot(isEmpty ? { operations: [], records: [] } : await this.driver.read(readSet))
    } catch (cause) {
      return void this.#rejectTransactions(transactions, cause)
    }
  }

  #rejectTransactions(transactions: PendingTransaction[], cause: unknown): void {
    this.#isWritable = false
    for (const transaction of transactions) transaction.reject(new StoreUnavailableError(cause))
  }
}
