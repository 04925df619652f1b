import { Balances, changesOriginalBalance, isStable } from './balances.ts'
import { createAmountError, type RequestError } from './errors.ts'
import {
  findOriginal,
  hasPendingReversal,
  isActive,
  isApproved,
  isPartialReversal,
  type Operation,
  type OperationGroup,
} from './operation.ts'
import { completeOperation } from './outcome.ts'
import { confirmReversal, type InquiryResult, requireReversal } from './reversal.ts'

// A partial reversal's message carries an absolute remainder. Those of one original are therefore sent one at a
// time, and an older one is never sent after a newer one or after a full reversal.

/** What a caller asks to release: an amount, all but a remainder, or all that no capture has taken. */
export type Release = { readonly amountMinor: number } | { readonly remainderMinor: number } | 'uncaptured'

export interface PartialReversalAmounts {
  readonly amountMinor: number
  /** Zero makes it a full reversal. */
  readonly remainderMinor: number
}

export function allowPartialReversal(
  group: OperationGroup,
  target: Operation,
  release: Release,
): PartialReversalAmounts | RequestError {
  const { kind, state } = target
  if (state === 'EN_VUELO') return { error: 'request_in_flight' }
  if (state === 'RECHAZADA') return { error: 'reversal_of_decline' }
  if (hasPendingReversal(target)) return { error: 'reversal_pending' }
  if (!isApproved(target) || !['COMPRA', 'PREAUTORIZACION', 'CAPTURA'].includes(kind))
    return { error: 'not_partially_reversible' }

  const balances = new Balances(group)
  const authorizedMinor = balances.getAuthorizedMinor(target)
  const uncapturedMinor = balances.getAvailableMinor(target)
  const amountMinor =
    release === 'uncaptured'
      ? uncapturedMinor
      : 'amountMinor' in release
        ? release.amountMinor
        : authorizedMinor - release.remainderMinor
  // The repeat of an earlier remainder releases nothing.
  if (amountMinor <= 0) return { amountMinor: 0, remainderMinor: authorizedMinor }

  if (balances.findActiveAmendments(target).length > 0) return { error: 'has_active_amendment' }
  if (!balances.findActive(target, 'INCREMENTO').every(isStable)) return { error: 'increment_pending' }
  const closesHold = (capture: Operation): boolean =>
    !capture.isNonFinalCapture && !hasPendingReversal(capture)
  if (balances.findActive(target, 'CAPTURA').some(closesHold)) return { error: 'has_active_capture' }
  const unrefundedMinor =
    kind === 'PREAUTORIZACION' ? Infinity : balances.getStableChargedMinor() - balances.getMaxRefundedMinor()
  const availableMinor = Math.min(uncapturedMinor, unrefundedMinor)
  if (amountMinor > availableMinor) return createAmountError(availableMinor, target)
  return { amountMinor, remainderMinor: authorizedMinor - amountMinor }
}

/** The pending partial reversals of the same original that precede `partial`, and the reversals that follow it. */
function findNeighbours(balances: Balances, original: Operation, partial: Operation) {
  const partials = balances.findPartialReversals(original)
  const index = partials.findIndex(({ seq }) => seq === partial.seq)
  const [earlier, later] = index < 0 ? [partials, []] : [partials.slice(0, index), partials.slice(index + 1)]
  const hasStarted = ({ reversal }: Operation): boolean =>
    reversal !== null && (reversal.sendCount > 0 || reversal.state === 'REVERSADA')
  return {
    isQueued: earlier.some((each) => hasPendingReversal(each) && each.reversal?.step === 'reverse'),
    successors: [...later.filter(hasStarted), ...(original.reversal ? [original] : [])],
  }
}

/** False for a partial reversal that waits for the response to an earlier one, or that a later one has superseded. */
export function maySendReversal(group: OperationGroup, operation: Operation): boolean {
  const original = isPartialReversal(operation) ? findOriginal(group, operation) : undefined
  if (original === undefined) return true
  const { isQueued, successors } = findNeighbours(new Balances(group), original, operation)
  return !isQueued && successors.length === 0
}

/**
 * True for a partial reversal whose request still waits for it to be sent. Its due time is that request's expiry, and
 * only then does a poll of the store find it.
 */
export const isAwaitingFirstSend = ({ state, reversal }: Operation): boolean =>
  state === 'EN_VUELO' && reversal?.sendCount === 0

/** The partial reversal that awaits its first send behind `before`, if `after` is `before` with its response. */
export function findNextPartialReversal(
  group: OperationGroup,
  before: Operation,
  after: Operation,
): Operation | undefined {
  const isAnswered = before.reversal?.step === 'reverse' && after.reversal?.step !== 'reverse'
  const original = isAnswered && isPartialReversal(before) ? findOriginal(group, before) : undefined
  return original && new Balances(group).findPartialReversals(original).find(isAwaitingFirstSend)
}

/** When the full reversal of `target` may be sent: after the lease of any partial reversal that awaits its response. */
export function getFullReversalDueMs(group: OperationGroup, target: Operation, nowMs: number): number {
  const unanswered = new Balances(group)
    .findPartialReversals(target)
    .filter(({ reversal }) => reversal?.step === 'reverse' && reversal.messageId && !reversal.response)
  return Math.max(nowMs, ...unanswered.map(({ dueAtMs }) => dueAtMs ?? 0))
}

/** Queues, resumes, suspends or confirms the pending `partial`, according to the other reversals of `original`. */
export function sequencePartialReversal(
  partial: Operation,
  original: Operation,
  balances: Balances,
  nowMs: number,
): Operation {
  const reversal = requireReversal(partial)
  const { isQueued, successors } = findNeighbours(balances, original, partial)
  if (isAwaitingFirstSend(partial) && successors.length === 0) return partial
  const isWaiting = isQueued || successors.length > 0
  const current =
    partial.result === null && isWaiting
      ? completeOperation(partial, { cause: 'reversal_pending' }, nowMs)
      : partial
  if (successors.some((successor) => !hasPendingReversal(successor)))
    return confirmReversal(current, nowMs, null)
  if (successors.length > 0 && reversal.step !== 'wait')
    return { ...current, dueAtMs: null, reversal: { ...reversal, step: 'wait' } }
  if (isWaiting) return current.dueAtMs === null ? current : { ...current, dueAtMs: null }
  const isPostponed = current.dueAtMs === null || (reversal.sendCount === 0 && current.dueAtMs > nowMs)
  return isPostponed && reversal.step === 'reverse' ? { ...current, dueAtMs: nowMs } : current
}

/**
 * The reversed follow-ups that the host may still post. Once posted, each changes the balance that the inquiry of
 * `operation` reads, and can make it equal the expected amount although the reversal was not applied.
 */
export function findFollowUpsAwaitingRecheck(group: OperationGroup, operation: Operation): Operation[] {
  const inquiredId = isPartialReversal(operation) ? operation.originalId : operation.id
  return group.filter(
    (each) =>
      each.originalId === inquiredId && changesOriginalBalance(each) && each.reversal?.step === 'recheck',
  )
}

/**
 * The amount that a ledger inquiry must show to confirm the reversal of `operation`. Undefined while another
 * operation of `group` can hide it: a hold shows zero until the reversal of its capture or void takes effect.
 */
export function getExpectedLedgerMinor(group: OperationGroup, operation: Operation): number | undefined {
  if (!isPartialReversal(operation)) {
    const isReversing = (each: Operation): boolean =>
      changesOriginalBalance(each) && each.originalId === operation.id && hasPendingReversal(each)
    return group.some(isReversing) ? undefined : 0
  }
  const original = findOriginal(group, operation)
  const isChanging = (each: Operation): boolean =>
    each.originalId === operation.originalId &&
    changesOriginalBalance(each) &&
    isActive(each) &&
    !isStable(each)
  if (original === undefined || group.some(isChanging)) return undefined
  const captureIds = new Set(new Balances(group).findActive(original, 'CAPTURA').map(({ id }) => id))
  if (
    group.some(
      (each) => captureIds.has(each.originalId ?? '') && isPartialReversal(each) && hasPendingReversal(each),
    )
  )
    return undefined
  const isQueuedBehind = (each: Operation): boolean =>
    isPartialReversal(each) &&
    each.originalId === original.id &&
    Number(each.adjustmentIndex) > Number(operation.adjustmentIndex)
  return new Balances(group.filter((each) => !isQueuedBehind(each))).getOutstandingMinor(original)
}

/** The status of a ledger that shows `outstandingMinor`. Less than `expectedMinor` needs an operator, as no record does. */
export function compareLedgerAmount(
  outstandingMinor: number,
  expectedMinor: number,
): InquiryResult['status'] {
  if (outstandingMinor === expectedMinor) return 'zero_balance'
  return outstandingMinor > expectedMinor ? 'outstanding' : 'no_record'
}
