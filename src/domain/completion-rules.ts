import { Balances, isStable } from './balances.ts'
import { createAmountError, type RequestError } from './errors.ts'
import type { FollowUp } from './follow-up-rules.ts'
import type { Operation, OperationGroup } from './operation.ts'

/**
 * Decides the gateway's own completion of `purchase`. Unlike a terminal's advice it reports no debit that has already
 * happened, so it is rejected if a reversal or an amendment was committed after `amountMinor` was read.
 * A refund does not prevent it, since the refund credits the charge that the completion posts.
 */
export function allowCompletion(
  group: OperationGroup,
  purchase: Operation,
  amountMinor: number,
): FollowUp | RequestError {
  const balances = new Balances(group)
  if (balances.findActive(purchase, 'CAPTURA').length > 0) return { error: 'already_captured' }
  if (!isStable(purchase) || purchase.state === 'ANULADA')
    return { error: 'state_not_capturable', state: purchase.state }
  if (!balances.findActiveAmendments(purchase).every(isStable)) return { error: 'has_active_amendment' }
  if (balances.hasUnverifiedPartialReversal(purchase)) return { error: 'reversal_pending' }
  const currentMinor = balances.getAmendedMinor(purchase)
  if (amountMinor !== currentMinor) return createAmountError(currentMinor, purchase)
  return { kind: 'CAPTURA', amountMinor, original: purchase }
}
