import { addPosting, createEmptyTotals, type Posting, type Totals } from '../../domain/batch.ts'
import type { Operation } from '../../domain/operation.ts'
import { updateAssignment } from '../../domain/postings.ts'
import { hasRequestInFlight, type PostingSource, scanPostings } from '../../store/batch-queries.ts'
import type { ClosedBatch } from '../../store/batch-records.ts'
import type { Store } from '../../store/store.ts'
import type { Issuer } from '../issuer.ts'
import type { OperationRepository } from '../operation-repository.ts'
import { cacheDelayMs } from './close-batch.ts'

export interface BatchTotalsOptions {
  readonly store: Store
  readonly issuer: Issuer
  readonly operations: OperationRepository
}

/** A closing time further ahead than this means that the clock has stepped back. */
const maxClosingDelayMs = 5000

/** Whether a message of the closed `batch` may still get a response that changes its totals. */
export async function isDraining(
  { store, issuer }: BatchTotalsOptions,
  batch: ClosedBatch,
): Promise<boolean> {
  const nowMs = store.nowMs()
  if (batch.closedAtMs > nowMs + maxClosingDelayMs) return false
  if (nowMs < batch.closedAtMs + cacheDelayMs) return true
  if (await hasRequestInFlight(store, issuer.name, { beforeMs: batch.closedAtMs })) return true
  // A reversal in flight is leased until just after its timeout. A repeat is not waited for.
  const { reversalConcurrency } = issuer.settings
  const leased = await store.queries.findReversalsDueAfter(issuer.name, nowMs, reversalConcurrency * 4)
  return leased.some(({ reversal, assignment, result }) => {
    if (reversal?.step !== 'reverse' || reversal.stepAttemptCount !== 1 || assignment === null) return false
    const isOfTimeout = result?.status === 'INDETERMINADA' && reversal.sendCount === 1
    return (isOfTimeout ? assignment.batch : assignment.sentBatch) <= batch.number
  })
}

/** Adds financial postings to a copy of `initial`, by currency. */
export class TotalsAccumulator {
  readonly byCurrency: Map<string, Totals>

  constructor(initial: Readonly<Record<string, Totals>> = {}) {
    this.byCurrency = new Map(Object.entries(structuredClone(initial)))
  }

  readonly addPosting = (posting: Posting, { currency, isFinancial }: PostingSource): void => {
    if (isFinancial)
      addPosting(this.byCurrency.getOrInsertComputed(currency, createEmptyTotals), posting.type, posting)
  }
}

/** Completes the partial totals of `batch`. Returns undefined once `mayContinue` resolves to false. */
export async function computeBatchTotals(
  { store, issuer, operations }: BatchTotalsOptions,
  batch: ClosedBatch,
  mayContinue: () => Promise<boolean>,
): Promise<Map<string, Totals> | undefined> {
  const totals = new TotalsAccumulator(batch.partialTotals?.totalsByCurrency)
  /** By `seq`: the indexes of the reversals and amendments that this page included. */
  const includedIndexes = new Map<number, number[]>()
  const recordsScan = issuer.settings.confirm === 'totals'
  const remainder = { ...batch, firstSeq: batch.partialTotals?.nextSeq ?? batch.firstSeq }
  const pages = scanPostings(store, issuer.name, remainder, (posting, source, index) => {
    totals.addPosting(posting, source)
    if (recordsScan && source.isFinancial && index > 0)
      includedIndexes.getOrInsert(source.seq, []).push(index)
  })
  for await (const _ of pages) {
    await Promise.all(
      includedIndexes
        .entries()
        .map(([seq, indexes]) =>
          operations.update(seq, (operation) => recordScan(operation, batch, indexes)),
        ),
    )
    includedIndexes.clear()
    if (!(await mayContinue())) return undefined
  }
  return totals.byCurrency
}

/**
 * A stalled node can commit a posting after the scan has passed it. Totals that lack a reversal balance when
 * that reversal has failed, so confirmation accepts only postings that the scan has marked.
 */
function recordScan(operation: Operation, { scanId }: ClosedBatch, indexes: readonly number[]): Operation {
  const postings = operation.assignment?.postings.map((posting, index) =>
    indexes.includes(index) && posting.scanId < scanId ? { ...posting, scanId } : posting,
  )
  return postings ? updateAssignment(operation, { postings }) : operation
}
