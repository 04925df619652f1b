import { InvariantError } from '../domain/errors.ts'
import type { Operation, OperationGroup } from '../domain/operation.ts'
import { applyToGroup } from '../domain/operation-group.ts'
import type { Clock } from '../runtime/clock.ts'
import { createHostRrnEntry } from '../store/host-rrn-index.ts'
import type { RecordWrite } from '../store/record-types.ts'
import type { Store } from '../store/store.ts'
import type { ReadSet, TransactionSnapshot, WriteSet } from '../store/transaction.ts'
import type { GatewayEvents } from './events.ts'
import type { BatchAssigner } from './settlement/batch-assigner.ts'

interface Change {
  readonly after: Operation
  readonly before: Operation | undefined
}

/** The operations that a rule changed or added. `toResult` receives the first, with the group's effects applied. */
export interface ChangeSet<Result> {
  readonly changed: readonly Operation[]
  toResult(operation: Operation): Result
}

export interface OperationRepositoryOptions {
  store: Store
  clock: Clock
  events: GatewayEvents
  /** Absent in an operator command, which receives no response that could post an amount. */
  batches?: BatchAssigner
  /** The records to commit together with one change, such as its webhook events. */
  createOutboxRecords(
    before: Operation | undefined,
    after: Operation,
    nowMs: number,
    snapshot: TransactionSnapshot,
  ): RecordWrite[]
}

/** Another node's commit emits no event on this one. */
const sharedStorePollMs = 100

/** The only writer of operations. Each change is committed with its effects on the group and its outbox records. */
export class OperationRepository {
  readonly #options: OperationRepositoryOptions
  // A long-lived Map would retain its deleted entries until the next full garbage collection.
  readonly #waitersBySeq: Record<number, Set<(changed: Operation) => void>> = Object.create(null)

  constructor(options: OperationRepositoryOptions) {
    this.#options = options
  }

  /** `rule` returns the changes to write, or `{ unchanged }` with the result of writing nothing. */
  async transact<Result>(
    readSet: ReadSet,
    rule: (snapshot: TransactionSnapshot, nowMs: number) => ChangeSet<Result> | { unchanged: Result },
  ): Promise<Result> {
    const { result, changes } = await this.#options.store.transact(readSet, (snapshot, nowMs) => {
      const changeSet = rule(snapshot, nowMs)
      if ('unchanged' in changeSet) return { result: { result: changeSet.unchanged, changes: [] } }
      const { group, existingOperation } = snapshot
      return this.#buildWriteSet(
        group.length > 0 || !existingOperation ? group : [existingOperation],
        changeSet,
        nowMs,
        snapshot,
      )
    })
    for (const { after, before } of changes) {
      this.#options.events.emit('changed', after, before)
      for (const wake of this.#waitersBySeq[after.seq] ?? []) wake(after)
    }
    return result
  }

  /** Applies `rule` to the stored operation `seq`. Nothing is written if `rule` returns its argument. */
  update(
    seq: number,
    rule: (operation: Operation, nowMs: number, snapshot: TransactionSnapshot) => Operation,
    readSet?: ReadSet,
  ): Promise<Operation> {
    return this.transact<Operation>({ group: seq, ...readSet }, (snapshot, nowMs) => {
      const before = snapshot.group.find((operation) => operation.seq === seq)
      if (before === undefined) throw new InvariantError(`operation not found: seq=${seq}`)
      const after = rule(before, nowMs, snapshot)
      return after === before ? { unchanged: before } : { changed: [after], toResult: returnOperation }
    })
  }

  /**
   * Resolves to the stored operation once `predicate` is true, or in whatever state it has at `deadlineAtMs`.
   * `isJustWritten` saves the first read: the commit of `known` resolved in this event loop iteration.
   */
  async waitUntil(
    known: Operation,
    predicate: (operation: Operation) => boolean,
    deadlineAtMs: number,
    { isJustWritten = false } = {},
  ): Promise<Operation> {
    const { store, clock } = this.#options
    const waiters = this.#waitersBySeq[known.seq] ?? new Set()
    this.#waitersBySeq[known.seq] = waiters
    let change = Promise.withResolvers<void>()
    let latest = isJustWritten ? known : undefined
    const wake = (changed?: Operation): void => {
      latest = changed
      change.resolve()
    }
    waiters.add(wake)
    try {
      for (;;) {
        change = Promise.withResolvers()
        const operation = latest ?? (await store.queries.findBySeq(known.seq).catch(() => undefined)) ?? known
        const remainingMs = deadlineAtMs - clock.monotonicMs()
        if (predicate(operation) || remainingMs <= 0) return operation
        const timer = clock.setTimeout(
          store.driver.isShared ? Math.min(remainingMs, sharedStorePollMs) : remainingMs,
          wake,
        )
        await change.promise
        timer.cancel()
      }
    } finally {
      waiters.delete(wake)
      if (waiters.size === 0) delete this.#waitersBySeq[known.seq]
    }
  }

  /** True while a caller on this node is in `waitUntil` for `seq`. */
  isAwaited(seq: number): boolean {
    return seq in this.#waitersBySeq
  }

  #buildWriteSet<Result>(
    group: OperationGroup,
    { changed, toResult }: ChangeSet<Result>,
    nowMs: number,
    snapshot: TransactionSnapshot,
  ): WriteSet<{ result: Result; changes: readonly Change[] }> {
    const [subject] = changed
    if (subject === undefined) throw new InvariantError('a change set has no operations')
    const hasNoFollowUps = group.length <= 1 && changed.length === 1 && subject.originalId === null
    const changedGroup = hasNoFollowUps ? changed : applyToGroup(group, changed, nowMs)
    const changes: Change[] = []
    const operations: Operation[] = []
    const records: RecordWrite[] = []
    const updatedGroup =
      this.#options.batches?.assign(group, changedGroup, subject, nowMs, records) ?? changedGroup
    // Each operation keeps its index, and new ones come last.
    updatedGroup.forEach((after, index) => {
      const before = group[index]
      if (after === before) return
      changes.push({ after, before })
      operations.push(after)
      if (after.hostRrn !== null && after.hostRrn !== before?.hostRrn)
        records.push(createHostRrnEntry(after, nowMs))
      records.push(...this.#options.createOutboxRecords(before, after, nowMs, snapshot))
    })
    const result = toResult(updatedGroup.find(({ seq }) => seq === subject.seq) ?? subject)
    return { result: { result, changes }, operations, records }
  }
}

const returnOperation = (operation: Operation): Operation => operation
