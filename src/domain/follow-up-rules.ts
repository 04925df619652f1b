import { getRestoredBalances } from './advice-order.ts'
import { Balances, isAmendment, isStable } from './balances.ts'
import { createAmountError, type RequestError } from './errors.ts'
import { allowIncrement, findIncrementReversalViolation, hasExpired } from './hold-rules.ts'
import {
  findOriginal,
  getApprovedMinor,
  hasPendingReversal,
  isActive,
  isApproved,
  isCompletable,
  type Kind,
  type Operation,
  type OperationGroup,
  type Review,
} from './operation.ts'
import { findCharges, getRefundableMinor, selectRefundOriginal } from './refund-rules.ts'

/** Every follow-up is decided on its whole group, so a group's size is bounded. */
const maxGroupSize = 1000

export type FollowUpKind = Extract<Kind, 'CAPTURA' | 'DEVOLUCION' | 'ANULACION' | 'AJUSTE' | 'INCREMENTO'>

export interface FollowUpRequest {
  /** `ANULACION` becomes `AJUSTE` if `amountMinor` is not the amount of its target. */
  readonly kind: FollowUpKind
  /** Undefined requests the whole available amount. */
  readonly amountMinor: number | undefined
  readonly isAdvice: boolean
  /** Dual-message terminals complete plain authorizations. The JSON API captures only pre-authorizations. */
  readonly canCompletePurchase: boolean
  /** A merchant names one of several captures by its id. An acquirer's reference may stand for all of them. */
  readonly isRefundLimitedToCapture: boolean
  readonly isNonFinalCapture: boolean
  readonly nowMs: number
}

/** A follow-up that the rules allow. */
export interface FollowUp {
  readonly kind: FollowUpKind
  readonly amountMinor: number
  /** The operation that the message to the issuer names. */
  readonly original: Operation
  /** Set on a debit advice that broke a rule, and is forwarded regardless. */
  readonly review?: Review
  /** The most that the hold of an increment may total with it, to which the client's amount limit applies. */
  readonly totalMinor?: number
}

export const groupIsFull: RequestError = { error: 'group_full', maxGroupSize }

export const isGroupFull = (group: OperationGroup): boolean => group.length >= maxGroupSize

/** A follow-up that names an amendment or an increment applies to its original; an amendment of a captured hold, to the capture. */
export function resolveTarget(
  group: OperationGroup,
  named: Operation,
  kind: Kind,
  amountMinor?: number,
): Operation {
  if (kind === 'REVERSO') return named
  const target =
    isAmendment(named) || named.kind === 'INCREMENTO' ? (findOriginal(group, named) ?? named) : named
  if (kind !== 'ANULACION' && kind !== 'AJUSTE') return target
  const [capture, secondCapture] = new Balances(group).findActive(target, 'CAPTURA')
  if (capture === undefined || secondCapture !== undefined) return target
  // Applied to a capture of another amount, a void of the hold would adjust the capture to the hold's amount.
  const isVoidOfHold =
    kind === 'ANULACION' &&
    isVoidAmount(group, target, amountMinor) &&
    !isVoidAmount(group, capture, amountMinor)
  return isVoidOfHold ? target : capture
}

/** True if `amountMinor` is absent, zero, or the requested, approved or adjusted amount of `target` itself. */
function isVoidAmount(group: OperationGroup, target: Operation, amountMinor = 0): boolean {
  const adjustedMinor = new Balances(group).getAmendedMinor(target)
  return [0, adjustedMinor, target.amountMinor, getApprovedMinor(target)].includes(amountMinor)
}

export function allowFollowUp(
  group: OperationGroup,
  target: Operation,
  request: FollowUpRequest,
): FollowUp | RequestError {
  if (isGroupFull(group)) return groupIsFull
  switch (request.kind) {
    case 'CAPTURA':
      return allowCapture(group, target, request)
    case 'INCREMENTO': {
      const { kind, amountMinor = 0, nowMs } = request
      const allowed = allowIncrement(group, target, amountMinor, nowMs)
      return 'error' in allowed ? allowed : { ...allowed, kind, amountMinor, original: target }
    }
    case 'DEVOLUCION':
      return allowRefund(group, target, request)
    case 'ANULACION':
    case 'AJUSTE':
      return allowAmendment(group, target, request)
  }
}

/** An advice reports a debit that has already happened, so a broken rule is listed for review instead. */
function applyDebitRules(
  followUp: FollowUp,
  { isAdvice }: FollowUpRequest,
  violation: RequestError | undefined,
  excessMinor: number,
): FollowUp | RequestError {
  if (!isAdvice) return violation ?? followUp
  if (excessMinor > 0) return { ...followUp, review: { reason: 'exceeds_authorization', excessMinor } }
  return violation ? { ...followUp, review: { reason: 'original_not_approved' } } : followUp
}

function allowCapture(
  group: OperationGroup,
  target: Operation,
  request: FollowUpRequest,
): FollowUp | RequestError {
  const balances = new Balances(group)
  const captures = balances.findActive(target, 'CAPTURA')
  const availableMinor = balances.getAvailableMinor(target)
  // `availableMinor` already counts these at their maximum, so they need not be resolved first.
  const others = group.filter((operation) => !captures.includes(operation))
  const amountMinor = request.amountMinor ?? Math.max(0, availableMinor)

  const findViolation = (): RequestError | undefined => {
    if (target.kind !== 'PREAUTORIZACION' && !(request.canCompletePurchase && isCompletable(target)))
      return { error: 'not_capturable' }
    if (request.isNonFinalCapture && target.kind !== 'PREAUTORIZACION') return { error: 'not_capturable' }
    if (captures.some(({ isNonFinalCapture }) => !isNonFinalCapture)) return { error: 'already_captured' }
    if (target.state !== 'APROBADA' && captures.length === 0)
      return { error: 'state_not_capturable', state: target.state }
    if (hasExpired(target, request.nowMs)) return { error: 'hold_expired' }
    if (amountMinor > availableMinor || availableMinor <= 0)
      return findPendingChange(others) ?? createAmountError(availableMinor, target)
    if (captures.length === 0 && amountMinor < balances.getMaxRefundedMinor())
      return { error: 'refunds_exceed_capture' }
    if (balances.hasUnverifiedPartialReversal(target)) return { error: 'reversal_pending' }
    return findPendingChange(others)
  }
  const excessMinor = Math.min(amountMinor, amountMinor - availableMinor)
  return applyDebitRules(
    { kind: 'CAPTURA', amountMinor, original: target },
    request,
    findViolation(),
    excessMinor,
  )
}

function allowRefund(
  group: OperationGroup,
  target: Operation,
  request: FollowUpRequest,
): FollowUp | RequestError {
  const balances = new Balances(group)
  if (findCharges(balances, target).length === 0) return { error: 'not_refundable' }
  const availableMinor = getRefundableMinor(balances, request.isRefundLimitedToCapture ? target : undefined)
  const amountMinor = request.amountMinor ?? availableMinor
  const isExcessive = amountMinor > availableMinor || availableMinor <= 0
  const violation =
    findPendingChange(group) ?? (isExcessive ? createAmountError(availableMinor, target) : undefined)
  return (
    violation ?? {
      kind: 'DEVOLUCION',
      amountMinor,
      original: selectRefundOriginal(balances, target, amountMinor),
    }
  )
}

function allowAmendment(
  group: OperationGroup,
  target: Operation,
  request: FollowUpRequest,
): FollowUp | RequestError {
  const balances = new Balances(group)
  const currentMinor = getRestoredBalances(group).getCurrentMinor(target)
  const amountMinor = request.amountMinor ?? currentMinor
  const isVoid = request.kind === 'ANULACION' && isVoidAmount(group, target, request.amountMinor)
  const followUp: FollowUp = { kind: isVoid ? 'ANULACION' : 'AJUSTE', amountMinor, original: target }
  const increaseMinor = (isVoid ? 0 : amountMinor) - currentMinor
  const isRefund = target.kind === 'DEVOLUCION'
  const violation = findAmendmentViolation(group, target)

  const isDebit = isRefund ? increaseMinor <= 0 : !isVoid && increaseMinor >= 0
  if (isDebit) return applyDebitRules(followUp, request, violation, isRefund ? 0 : increaseMinor)
  // With no charge in the group (a hold, an unlinked refund), there is no refund limit to keep.
  const hasRefundLimit = balances.findCharges().length > 0 || (isRefund && target.originalId !== null)
  const availableMinor = balances.getChargedMinor() - balances.getMaxRefundedMinor()
  const limitError: RequestError = isRefund
    ? createAmountError(currentMinor + availableMinor, target)
    : { error: 'has_active_refunds' }
  const error =
    violation ?? (hasRefundLimit && Math.abs(increaseMinor) > availableMinor ? limitError : undefined)
  // An `AJUSTE` request is a debit advice, which reports the sale's final total even if that is lower.
  return request.kind === 'AJUSTE' ? applyDebitRules(followUp, request, error, 0) : (error ?? followUp)
}

function findAmendmentViolation(group: OperationGroup, target: Operation): RequestError | undefined {
  if (!isApproved(target) || target.state === 'ANULADA')
    return { error: 'state_not_amendable', state: target.state }
  if (target.reversal !== null) return { error: 'reversal_pending' }
  const isChanging = (operation: Operation): boolean =>
    operation.originalId === target.id &&
    isActive(operation) &&
    (operation.kind === 'CAPTURA' || isPendingAmendment(operation))
  const balances = new Balances(group)
  if (balances.findPartialReversals(target).some(hasPendingReversal)) return { error: 'reversal_pending' }
  if (!balances.findActive(target, 'INCREMENTO').every(isStable)) return { error: 'increment_pending' }
  return group.some(isChanging) ? { error: 'amendment_pending' } : findPendingChange(group)
}

const isPendingAmendment = (operation: Operation): boolean =>
  isAmendment(operation) && isActive(operation) && !isStable(operation)

/** Why the charged amount is not known yet. Refunds, increments and partial reversals in progress are counted at their worst instead. */
function findPendingChange(group: OperationGroup): RequestError | undefined {
  const refundIds = new Set(group.filter(({ kind }) => kind === 'DEVOLUCION').map(({ id }) => id))
  const debits = group.filter(
    ({ id, originalId, kind }) =>
      kind !== 'REVERSO' && kind !== 'INCREMENTO' && !refundIds.has(id) && !refundIds.has(originalId ?? ''),
  )
  if (debits.some(hasPendingReversal)) return { error: 'reversal_pending' }
  return debits.some(({ state }) => state === 'EN_VUELO') ? { error: 'request_in_flight' } : undefined
}

/** `isDeclineUnverified`: the decline's response code is in no configured list, so it may have moved money. */
export function findReversalViolation(
  group: OperationGroup,
  target: Operation,
  isDeclineUnverified = false,
): RequestError | undefined {
  if (target.kind === 'REVERSO') return { error: 'reversal_of_reversal' }
  if (target.state === 'RECHAZADA') return isDeclineUnverified ? undefined : { error: 'reversal_of_decline' }
  // A full group still accepts the first reversal request of each operation.
  if (target.reversal !== null) return isGroupFull(group) ? groupIsFull : undefined
  if (target.state === 'NO_ENVIADA') return undefined

  const balances = new Balances(group)
  const amendments = group.filter((operation) => isAmendment(operation) && operation.originalId === target.id)
  if (amendments.some((amendment) => isActive(amendment) && !hasPendingReversal(amendment)))
    return { error: 'has_active_amendment' }
  if (target.kind === 'DEVOLUCION') return undefined
  if (target.kind === 'INCREMENTO') return findIncrementReversalViolation(group, target)
  if (isAmendment(target)) return findAmendmentReversalViolation(group, target)
  if (balances.getMaxRefundedMinor() > 0) return { error: 'has_active_refunds' }
  const hasActiveCapture = balances
    .findActive(target, 'CAPTURA')
    .some((capture) => !hasPendingReversal(capture))
  return hasActiveCapture ? { error: 'has_active_capture' } : undefined
}

/** Reversing an amendment restores the previous amount, which must not leave more refunded than charged. */
function findAmendmentReversalViolation(
  group: OperationGroup,
  amendment: Operation,
): RequestError | undefined {
  const remaining = group.filter((operation) => operation !== amendment)
  const refundedMinor = new Balances(remaining).getMaxRefundedMinor()
  const chargedMinor = new Balances(
    remaining.filter((operation) => !hasPendingReversal(operation)),
  ).getChargedMinor()
  return refundedMinor > chargedMinor ? { error: 'has_active_refunds' } : undefined
}
