import { computeDifference, zeroNetTotals } from '../../domain/batch.ts'
import { addElapsedMs } from '../../domain/clock-steps.ts'
import {
  appendHistoryNote,
  findOriginal,
  hasPendingReversal,
  type Operation,
  type OperationGroup,
} from '../../domain/operation.ts'
import { hasOwnPostings } from '../../domain/postings.ts'
import {
  confirmReversal,
  repeatUnprovenReversal,
  requireReversal,
  startReversalCycle,
} from '../../domain/reversal.ts'
import {
  computeFailureMinor,
  OffsetIndex,
  type PendingReversal,
  replacesOriginalAmount,
  wasReversalRepeated,
} from '../../domain/totals-offsets.ts'
import {
  type BatchHistory,
  type BatchResult,
  createBatchHistory,
  evaluateTotalsProof,
  getBatchRange,
} from '../../domain/totals-proof.ts'
import { listClosedBatches } from '../../store/batch-queries.ts'
import type { ClosedBatch } from '../../store/batch-records.ts'
import { readClockSteps } from '../../store/clock-step-log.ts'
import type { Store } from '../../store/store.ts'
import type { BatchTotalsOptions } from './batch-totals.ts'

/** A reversal that is still pending after this many batches needs a statement or an operator. */
export const maxComparedBatchCount = 100

const stages = ['unsent', 'unanswered', 'unconfirmed', 'discrepancy'] as const

/** Yields the pending reversals of `issuer` that batch totals can show: those of financial messages. */
export async function* readFinancialReversals(store: Store, issuer: string): AsyncGenerator<Operation[]> {
  for (const stage of stages) {
    for await (const page of store.queries.paginated.readAllPendingReversals(stage, issuer)) {
      const financial: Operation[] = []
      for (const operation of page) {
        const posted = hasOwnPostings(operation)
          ? operation
          : await store.queries.findById(operation.originalId ?? '')
        if (posted && hasOwnPostings(posted) && !posted.request.isAuthorizationOnly) financial.push(operation)
      }
      yield financial
    }
  }
}

/** The results of `batches` in `currency`. A currency that a batch did not report had no postings in it. */
export function listBatchResults(batches: readonly ClosedBatch[], currency: string): BatchResult[] {
  return batches.map(({ number, asOfMs, cause, currencies }) => {
    const settlement = currencies?.[currency]
    const difference = settlement?.response ? computeDifference(settlement.totals, settlement.response) : null
    const isUnreported = currencies !== null && settlement === undefined
    return {
      number,
      difference: isUnreported ? zeroNetTotals : difference,
      asOfMs: isUnreported ? Number.NEGATIVE_INFINITY : asOfMs,
      isScheduled: cause === 'schedule',
    }
  })
}

/**
 * Confirms each pending reversal that the batches up to `lastNumber` prove, and repeats each that could explain a
 * difference. Resolves to the time at which a proven reversal's `quietMs` ends, if one is waiting for that.
 */
export async function confirmByTotals(
  { store, issuer, operations }: BatchTotalsOptions,
  lastNumber: number,
): Promise<number | undefined> {
  const closed = await listClosedBatches(store, issuer.name, maxComparedBatchCount)
  const batches = closed.filter(({ number }) => number <= lastNumber).reverse()
  const clockSteps = await readClockSteps(store)
  const getQuietEndMs = (operation: Operation): number =>
    addElapsedMs(requireReversal(operation).scheduledAtMs, issuer.settings.quietMs, clockSteps)
  const toPendingReversal = (operation: Operation, group: OperationGroup): PendingReversal => ({
    operation,
    failureMinor: computeFailureMinor(operation, group),
    wasRepeated: wasReversalRepeated(operation, getQuietEndMs(operation)),
  })
  const offsetIndex = new OffsetIndex()
  for await (const page of readFinancialReversals(store, issuer.name)) {
    for (const operation of page) {
      const group = replacesOriginalAmount(operation) ? await store.queries.findGroup(operation.rootSeq) : []
      offsetIndex.addReversal(toPendingReversal(operation, group))
    }
  }

  const historiesByCurrency = new Map<string, BatchHistory>()
  let nextDueAtMs: number | undefined
  const applyProofStatus = (operation: Operation, group: OperationGroup, nowMs: number): Operation => {
    const reversal = requireReversal(operation)
    if (!hasPendingReversal(operation) || reversal.step !== 'wait') return operation
    // After a backward clock step the elapsed time is unknown, so `quietMs` starts again.
    if (reversal.scheduledAtMs > nowMs)
      return { ...operation, reversal: { ...reversal, scheduledAtMs: nowMs } }
    const history = historiesByCurrency.getOrInsertComputed(operation.currency, (currency) =>
      createBatchHistory(listBatchResults(batches, currency)),
    )
    const pending = toPendingReversal(operation, group)
    const quietEndMs = getQuietEndMs(operation)
    const offsets = offsetIndex.findOffsets(pending)
    const status = evaluateTotalsProof(operation, history, offsets, quietEndMs - reversal.scheduledAtMs)
    const annotate = (note: string): Operation =>
      appendHistoryNote(operation, `batch ${lastNumber}: ${note}`, nowMs)

    if (status === 'pending') return operation
    if (status === 'unbalanced') return repeatUnprovenReversal(annotate('the totals differ'), nowMs)
    if (isApprovalForgotten(operation))
      return repeatUnprovenReversal(annotate('the host did not find its approval'), nowMs)
    // A capture that replaces the whole amount of a financial hold changes no net total.
    if (operation.kind === 'CAPTURA' && pending.failureMinor === 0)
      return pending.wasRepeated ? operation : startReversalCycle(annotate('totals cannot show it'), nowMs)
    if (status === 'ambiguous') {
      if (pending.failureMinor > 0) return operation
      return startReversalCycle(annotate('another reversal could offset it'), nowMs)
    }
    if (hasReversingVoid(group, operation) || !wasScanned(operation, group, batches)) return operation
    if (nowMs >= quietEndMs) return confirmReversal(annotate('in balance'), nowMs, null)
    nextDueAtMs = Math.min(nextDueAtMs ?? Infinity, quietEndMs)
    return operation
  }
  for await (const page of readFinancialReversals(store, issuer.name)) {
    const waiting = page.filter(({ reversal }) => reversal?.step === 'wait')
    await Promise.all(
      waiting.map(({ seq }) =>
        operations.update(seq, (stored, nowMs, { group }) => applyProofStatus(stored, group, nowMs)),
      ),
    )
  }
  return nextDueAtMs
}

/** The totals may then balance only because of that void, whose reversal would restore the amount of `operation`. */
const hasReversingVoid = (group: OperationGroup, { id }: Operation): boolean =>
  group.some((each) => each.kind === 'ANULACION' && each.originalId === id && hasPendingReversal(each))

/** The gateway's totals then still include the amount, so a balance shows that it is outstanding. */
function isApprovalForgotten({ assignment, observedResponse, kind }: Operation): boolean {
  return assignment?.reversalStatus !== 'accepted' && (observedResponse === 'approval' || kind === 'REVERSO')
}

/** Whether the stored totals include every posting that reversed or amended the amount of `operation`. */
function wasScanned(operation: Operation, group: OperationGroup, batches: readonly ClosedBatch[]): boolean {
  const posted = hasOwnPostings(operation) ? operation : findOriginal(group, operation)
  const { first, last } = getBatchRange(operation)
  return (posted?.assignment?.postings ?? [])
    .slice(1)
    .filter(({ batch }) => batch >= first && batch <= last)
    .every(({ batch, scanId }) => batches.find(({ number }) => number === batch)?.scanId === scanId)
}
