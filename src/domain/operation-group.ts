import { Balances, changesOriginalBalance, computeBalances, isAmendment } from './balances.ts'
import {
  findOriginal,
  getApprovedMinor,
  hasPendingReversal,
  isApproved,
  isPartialReversal,
  type Operation,
  type OperationGroup,
  type ReversalReason,
  type State,
} from './operation.ts'
import { completeOperation } from './outcome.ts'
import { sequencePartialReversal } from './partial-reversal.ts'
import { scheduleReversal, startReversalCycle } from './reversal.ts'
import { getNextState, type Trigger } from './state-machine.ts'

/** Returns `group` with the `changed` operations replaced or appended, and every dependent state and total updated. */
export function applyToGroup(
  group: OperationGroup,
  changed: readonly Operation[],
  nowMs: number,
): OperationGroup {
  const indexed = changed.map((operation) => assignAdjustmentIndex(group, operation))
  const restarted = indexed.flatMap((operation) => [
    ...restartDependentReversals(group, operation, nowMs),
    ...restartVoidedOriginal(group, operation, nowMs),
  ])
  const operations = [
    ...new Map([...group, ...restarted, ...indexed].map((operation) => [operation.seq, operation])).values(),
  ]
  const byId = new Map(operations.map((operation) => [operation.id, operation]))
  const balances = new Balances(operations)
  const refundedMinor = balances.getRefundedMinor()
  const refundShares = refundedMinor > 0 ? balances.allocateRefunds() : undefined
  const totals = { chargedMinor: balances.getChargedMinor(), refundedMinor, refundShares }

  return operations.map((operation) => {
    const original = byId.get(operation.originalId ?? '')
    if (original && isPartialReversal(operation)) {
      const mirrored = mirrorReversal(operation, operation, nowMs)
      return hasPendingReversal(mirrored)
        ? sequencePartialReversal(mirrored, original, balances, nowMs)
        : mirrored
    }
    if (operation.kind === 'REVERSO') return mirrorReversal(operation, original, nowMs)
    if (original && operation.kind === 'INCREMENTO')
      return updateIncrement(operation, original, balances, nowMs)
    const updated = updateAuthorizationTotals(operation, operation, balances)
    return isApproved(updated) && !isAmendment(updated)
      ? recalculateTotals(updated, balances, totals)
      : updated
  })
}

/**
 * A follow-up that is posted changes what an inquiry finds for its original: a void, or a capture that arrived after its
 * own reversal, can hide a reversal that was not applied, or contradict one that was. So when the reversal of such a
 * follow-up is confirmed, those reversals of its original start a new cycle.
 */
function restartDependentReversals(group: OperationGroup, changed: Operation, nowMs: number): Operation[] {
  if (changed.reversal?.state !== 'REVERSADA' || !changesOriginalBalance(changed)) return []
  const before = group.find(({ seq }) => seq === changed.seq)
  if (before?.reversal?.state === 'REVERSADA') return []
  const wasReopened = before?.state === 'REVERSADA'
  if (!wasReopened && changed.kind !== 'ANULACION') return []
  const isDependent = (operation: Operation): boolean => {
    const { id, originalId, reversal } = operation
    if (id === changed.originalId) return reversal !== null
    const isContradicted = reversal?.state === 'DISCREPANCIA' && reversal.step === 'wait'
    return originalId === changed.originalId && isPartialReversal(operation) && isContradicted
  }
  return group.filter(isDependent).map((operation) => startReversalCycle(operation, nowMs))
}

/**
 * Each new cycle of a void's reversal may restore the amount of its original. So a reversal of that original which
 * already has its response is sent again, and is not confirmed meanwhile.
 */
function restartVoidedOriginal(group: OperationGroup, changed: Operation, nowMs: number): Operation[] {
  if (changed.kind !== 'ANULACION' || changed.reversal === null) return []
  const previousCycle = group.find(({ seq }) => seq === changed.seq)?.reversal?.cycle
  const original = findOriginal(group, changed)
  const isAnswered = original?.reversal && original.reversal.step !== 'reverse'
  return isAnswered && previousCycle !== changed.reversal.cycle ? [startReversalCycle(original, nowMs)] : []
}

/** Gives `operation` the totals of `payment`, if that is an approved hold or has been partially reversed. */
function updateAuthorizationTotals(operation: Operation, payment: Operation, balances: Balances): Operation {
  const hasTotals = payment.kind === 'PREAUTORIZACION' || balances.getPartiallyReversedMinor(payment) > 0
  if (!hasTotals || payment.result?.status !== 'APROBADA') return operation
  const { authorizedMinor, incrementedMinor, releasedMinor } = computeBalances(payment, balances)
  const totals = operation.totals ?? {
    authorizedMinor: getApprovedMinor(operation),
    incrementedMinor: 0,
    releasedMinor: 0,
  }
  const isUnchanged =
    totals.authorizedMinor === authorizedMinor &&
    totals.incrementedMinor === incrementedMinor &&
    totals.releasedMinor === releasedMinor
  return isUnchanged
    ? operation
    : { ...operation, totals: { authorizedMinor, incrementedMinor, releasedMinor } }
}

function updateIncrement(
  increment: Operation,
  hold: Operation,
  balances: Balances,
  nowMs: number,
): Operation {
  // The reversal of its hold may overtake an increment in flight, which would then stand alone.
  if (increment.state === 'EN_VUELO' && hold.reversal !== null)
    return applyReversalRequest(increment, 'requested', nowMs)
  return isApproved(increment) && increment.totals === null
    ? updateAuthorizationTotals(increment, hold, balances)
    : increment
}

function assignAdjustmentIndex(group: OperationGroup, operation: Operation): Operation {
  const { kind, adjustmentIndex } = operation
  const isOrdered =
    isPartialReversal(operation) || ((kind === 'AJUSTE' || kind === 'INCREMENTO') && isApproved(operation))
  if (!isOrdered || adjustmentIndex !== null) return operation
  const lastIndex = Math.max(0, ...group.map(({ adjustmentIndex }) => adjustmentIndex ?? 0))
  return { ...operation, adjustmentIndex: lastIndex + 1 }
}

/** Applies a caller's request to reverse `target`. */
export function applyReversalRequest(target: Operation, reason: ReversalReason, nowMs: number): Operation {
  if (target.reversal !== null) return target
  if (target.state === 'NO_ENVIADA') return completeOperation(target, { cause: 'cancelled' }, nowMs)
  const isInFlight = target.state === 'EN_VUELO'
  const completed = isInFlight ? completeOperation(target, { cause: 'reversed_in_flight' }, nowMs) : target
  return scheduleReversal(completed, reason, nowMs)
}

/** The result and state of a REVERSO `request` follow the reversal of `target`, which for a partial one is itself. */
function mirrorReversal(request: Operation, target: Operation | undefined, nowMs: number): Operation {
  if (target === undefined || request.state === 'REVERSADA') return request
  if (target.reversal === null || target.reversal.state === 'REVERSADA') {
    const completed = request.result
      ? request
      : completeOperation(request, { cause: 'nothing_outstanding' }, nowMs)
    return { ...completed, state: getNextState(completed.state, 'reversalConfirmed') }
  }
  if (request.result !== null || target.reversal.response === null) return request
  const { mti, code, isAccepted } = target.reversal.response
  const response = { mti, code, status: isAccepted ? 'approved' : 'indeterminate', fields: null } as const
  return completeOperation(
    request,
    { cause: isAccepted ? 'reversal_accepted' : 'reversal_pending', response },
    nowMs,
  )
}

function recalculateTotals(
  operation: Operation,
  balances: Balances,
  totals: {
    chargedMinor: number
    refundedMinor: number
    refundShares: ReadonlyMap<string, number> | undefined
  },
): Operation {
  const isCaptured = balances.findApproved(operation, 'CAPTURA').length > 0
  const isStillHeld = isCaptured && balances.getOutstandingMinor(operation) > 0
  const isAdjusted = balances.findApproved(operation, 'AJUSTE').length > 0
  const capturedMinor = isCaptured || isAdjusted ? balances.getCurrentMinor(operation) : null
  const isRefunded = operation.kind !== 'DEVOLUCION' && totals.refundedMinor > 0
  // Each of several captures shows only its own share.
  const isShared = operation.kind === 'CAPTURA' && Number(totals.refundShares?.size) > 1
  const shareMinor = isShared ? totals.refundShares?.get(operation.id) : totals.refundedMinor
  const refundedMinor = (isRefunded && shareMinor) || null

  let [state, trigger]: [State, Trigger] = ['APROBADA', 'followUpReversed']
  if (balances.isVoided(operation)) [state, trigger] = ['ANULADA', 'voided']
  else if (isRefunded && !isStillHeld && totals.refundedMinor >= totals.chargedMinor)
    [state, trigger] = ['DEVUELTA', 'refundedInFull']
  else if (isCaptured && !isStillHeld) [state, trigger] = ['CAPTURADA', 'captured']
  const isUnchanged =
    state === operation.state &&
    capturedMinor === operation.capturedMinor &&
    refundedMinor === operation.refundedMinor
  if (isUnchanged) return operation
  return { ...operation, state: getNextState(operation.state, trigger), capturedMinor, refundedMinor }
}
