import { redactCardNumbers } from '../domain/card.ts'
import { formatAmount } from '../domain/money.ts'
import { appendHistoryNote, hasPendingReversal, type Operation } from '../domain/operation.ts'
import {
  applyInquiryResult,
  confirmReversal,
  type ReversalPolicy,
  requireReversal,
  startReversalCycle,
} from '../domain/reversal.ts'
import type { IssuerSettings } from '../gateway/issuer.ts'
import { compareWithStatementRow } from '../reconciliation/compare-row.ts'
import type { ReconciliationAction } from '../reconciliation/statement-comparison.ts'
import { formatTimestamp } from '../runtime/format-time.ts'
import type { Period } from '../store/paginated-queries.ts'
import { createAuditedUpdater, type OperationUpdate, type OperatorContext } from './audited-updater.ts'
import { splitIntoBatches } from './record-batches.ts'

type ConfirmationSettings = Pick<IssuerSettings, 'confirm' | 'quietMs' | 'recheckMs'>

const maxEvidenceLength = 500

function assertPendingReversal(operation: Operation): void {
  if (!hasPendingReversal(operation))
    throw new Error(`${operation.id} is ${operation.state} and has no pending reversal`)
}

function scheduleImmediateRetry(operation: Operation, actor: string, nowMs: number): Operation {
  const annotated = appendHistoryNote(operation, `retry requested by ${actor}`, nowMs)
  return requireReversal(operation).step === 'wait'
    ? startReversalCycle(annotated, nowMs)
    : { ...annotated, dueAtMs: nowMs }
}

/** Makes the reversal of operation `seq` due now. If it awaits a statement or an operator, starts a new cycle. */
export async function retryReversal(operator: OperatorContext, seq: number): Promise<Operation> {
  const updateOperation = await createAuditedUpdater(operator, 'reversal retry')
  return updateOperation(seq, (operation, nowMs) => {
    assertPendingReversal(operation)
    return scheduleImmediateRetry(operation, operator.actor, nowMs)
  })
}

/** Ends the backoff of every reversal that is waiting for its issuer, and returns their count. */
export async function retryAllReversals(operator: OperatorContext): Promise<number> {
  const { queries } = operator.store
  const updateOperation = await createAuditedUpdater(operator, 'reversal retry')
  const retriedSeqs = new Set<number>()
  const retryIfInBackoff: OperationUpdate = (operation, nowMs) => {
    if (!hasPendingReversal(operation) || (operation.dueAtMs ?? 0) <= nowMs) return operation
    retriedSeqs.add(operation.seq)
    return scheduleImmediateRetry(operation, operator.actor, nowMs)
  }
  for (const { stage, issuer } of await queries.countPendingReversals()) {
    for await (const page of queries.paginated.readAllPendingReversals(stage, issuer)) {
      const remaining = page.filter(({ seq }) => !retriedSeqs.has(seq))
      await Promise.all(remaining.map(({ seq }) => updateOperation(seq, retryIfInBackoff)))
    }
  }
  return retriedSeqs.size
}

/**
 * Confirms the reversal of operation `seq` on an operator's evidence that the issuer ledger shows no
 * outstanding amount. `issuer` is undefined if the issuer is no longer configured.
 */
export async function resolveReversal(
  operator: OperatorContext,
  seq: number,
  evidenceText: string,
  issuer: ConfirmationSettings | undefined,
): Promise<Operation> {
  if (evidenceText.trim() === '' || evidenceText.length > maxEvidenceLength) {
    throw new Error(
      `the evidence must say who checked the issuer ledger and how, in 1 to ${maxEvidenceLength} characters`,
    )
  }
  const evidence = redactCardNumbers(evidenceText.trim())
  const updateOperation = await createAuditedUpdater(operator, 'reversal resolve', { evidence })
  return updateOperation(seq, (operation, nowMs) => {
    assertPendingReversal(operation)
    // An original that got no response may still be posted to the ledger later.
    const needsRecheck = issuer?.confirm === 'inquiry' && operation.observedResponse === 'none'
    const annotated = appendHistoryNote(operation, `resolved by ${operator.actor}: ${evidence}`, nowMs)
    return confirmReversal(annotated, nowMs, needsRecheck ? nowMs + issuer.recheckMs : null)
  })
}

/** Returns the `actions` that were applied. An action is skipped if a daemon's update has since invalidated it. */
export async function applyReconciliationActions(
  operator: OperatorContext,
  actions: readonly ReconciliationAction[],
  { name, coverage: period, issuer }: { name: string; coverage: Period; issuer: ConfirmationSettings },
): Promise<ReconciliationAction[]> {
  const [from, to] = [formatTimestamp(period.fromMs), formatTimestamp(period.toMs)]
  const updateOperation = await createAuditedUpdater(operator, 'reconcile', { statement: name, from, to })
  const policy: ReversalPolicy = { ...issuer, backoffMs: () => 0 }

  async function applyIfStillValid({ seq, row, action, coverage }: ReconciliationAction): Promise<boolean> {
    const status = row === undefined ? 'no_record' : row.amountMinor > 0 ? 'outstanding' : 'zero_balance'
    const rowText = row ? `${formatAmount(row.amountMinor, row.currency)} outstanding` : 'no row'
    const note = `statement to ${formatTimestamp(coverage.toMs)}, applied by ${operator.actor}: ${rowText}`
    let isStillValid = false
    await updateOperation(seq, (operation, nowMs) => {
      isStillValid = compareWithStatementRow(operation, row, coverage).action === action
      if (!isStillValid) return operation
      const annotated = appendHistoryNote(operation, note, nowMs)
      return applyInquiryResult(annotated, { status, asOfMs: coverage.toMs }, policy, nowMs)
    })
    return isStillValid
  }

  const appliedActions: ReconciliationAction[] = []
  for (const batch of splitIntoBatches(actions)) {
    const wasApplied = await Promise.all(batch.map(applyIfStillValid))
    appliedActions.push(...batch.filter((_, index) => wasApplied[index]))
  }
  return appliedActions
}
