import { Balances, isStable } from './balances.ts'
import { createAmountError, type RequestError } from './errors.ts'
import { maxAmountMinor } from './money.ts'
import {
  appendHistoryNote,
  findOriginal,
  getApprovedMinor,
  hasPendingReversal,
  isApproved,
  type Operation,
  type OperationGroup,
} from './operation.ts'

// The rules for the increments and the expiry of a hold, which is an approved pre-authorization.

export const hasExpired = ({ isExpired, expiresAtMs }: Operation, nowMs: number): boolean =>
  isExpired || (expiresAtMs !== null && expiresAtMs <= nowMs)

/** Whether `operation` still holds an amount that has no reversal. */
export const isOpenHold = ({ kind, state, reversal }: Operation): boolean =>
  kind === 'PREAUTORIZACION' && state === 'APROBADA' && reversal === null

export function markExpired(hold: Operation, nowMs: number): Operation {
  if (hold.isExpired || !isOpenHold(hold) || !hasExpired(hold, nowMs)) return hold
  return appendHistoryNote({ ...hold, isExpired: true }, 'the hold expired', nowMs)
}

/** `totalMinor` is the most that `hold` may total with the increment. */
export function allowIncrement(
  group: OperationGroup,
  hold: Operation,
  amountMinor: number,
  nowMs: number,
): { totalMinor: number } | RequestError {
  if (hold.kind !== 'PREAUTORIZACION' || !isApproved(hold)) return { error: 'not_incrementable' }
  const balances = new Balances(group)
  // A partial reversal sets an absolute amount, so its repeat would also release a later increment.
  if ([hold, ...balances.findPartialReversals(hold)].some(hasPendingReversal))
    return { error: 'reversal_pending' }
  if (balances.findActiveAmendments(hold).length > 0) return { error: 'has_active_amendment' }
  if (balances.findActive(hold, 'CAPTURA').some(({ isNonFinalCapture }) => !isNonFinalCapture))
    return { error: 'already_captured' }
  if (hasExpired(hold, nowMs)) return { error: 'hold_expired' }

  const totalMinor = balances
    .findActive(hold, 'INCREMENTO')
    .filter((increment) => !isApproved(increment))
    .reduce((sum, increment) => sum + increment.amountMinor, balances.getAuthorizedMinor(hold))
  // A reversal carries the total of its hold in one amount field.
  const availableMinor = maxAmountMinor - totalMinor - balances.getPartiallyReversedMinor(hold)
  if (amountMinor > availableMinor) return createAmountError(availableMinor, hold)
  return { totalMinor: totalMinor + amountMinor }
}

/** An approved increment can be reversed only while no capture or partial reversal depends on its amount. */
export function findIncrementReversalViolation(
  group: OperationGroup,
  increment: Operation,
): RequestError | undefined {
  const hold = findOriginal(group, increment)
  if (hold === undefined || !isStable(increment) || hold.reversal !== null) return undefined
  const balances = new Balances(group)
  const isLater = ({ adjustmentIndex }: Operation): boolean =>
    Number(adjustmentIndex) > Number(increment.adjustmentIndex)
  if (balances.findPartialReversals(hold).some(isLater)) return { error: 'has_partial_reversal' }
  if (balances.findActiveAmendments(hold).length > 0) return { error: 'has_active_amendment' }
  return balances.getAvailableMinor(hold) < getApprovedMinor(increment)
    ? { error: 'has_active_capture' }
    : undefined
}
