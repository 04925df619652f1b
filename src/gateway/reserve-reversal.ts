import { containsPan } from '../domain/card.ts'
import { isRequestError, type RequestError } from '../domain/errors.ts'
import { findReversalViolation, groupIsFull, isGroupFull } from '../domain/follow-up-rules.ts'
import { appendHistoryNote, type Operation, type ReversalReason } from '../domain/operation.ts'
import { applyReversalRequest } from '../domain/operation-group.ts'
import {
  allowPartialReversal,
  getFullReversalDueMs,
  type PartialReversalAmounts,
} from '../domain/partial-reversal.ts'
import { copySendCountToResult, scheduleReversal } from '../domain/reversal.ts'
import { describeReversalRequest } from '../profiles/stored-messages.ts'
import type { TransactionSnapshot } from '../store/transaction.ts'
import { createOperation } from './create-operation.ts'
import {
  hasPanInKey,
  type ReservationChange,
  type ReservationRequest,
  type ReservationServices,
  toNewReservation,
} from './reservation.ts'

/** Stores the request to reverse `target`, in full or in part, with its first message if `request.permit` allows one. */
export function reserveReversal(
  { issuers, keyring }: ReservationServices,
  request: ReservationRequest,
  target: Operation,
  { group }: TransactionSnapshot,
  nowMs: number,
): ReservationChange {
  const { context, command, permit } = request
  // A key without the last four digits cannot have the PAN, which saves a decryption.
  if (containsPan(context.key, target.last4) && hasPanInKey(context, keyring.decryptCard(target)))
    return { unchanged: { error: 'pan_in_key' } }
  const { reasonText, release } = command
  const profile = issuers.findByName(target.issuer)?.profile
  const acquirerCode = context.channel === 'socket' ? command.inbound?.reasonCode : undefined
  const reason: ReversalReason = acquirerCode ? { acquirerCode } : 'requested'
  const appendReasonNote = (operation: Operation): Operation =>
    reasonText === undefined
      ? operation
      : appendHistoryNote(operation, `reversal requested: ${reasonText}`, nowMs)
  const created: Operation = {
    ...createOperation(request, target, nowMs),
    ...describeReversalRequest(target),
    rrn: target.rrn,
  }

  // An ISO partial reversal that arrives after the full one has nothing left to release, and follows that one.
  const isAfterFullReversal = target.reversal !== null && command.inbound !== undefined
  const amounts = release && !isAfterFullReversal ? allowPartialReversal(group, target, release) : undefined
  if (isRequestError(amounts)) return { unchanged: amounts }
  if (amounts !== undefined && amounts.remainderMinor > 0) {
    const error = isGroupFull(group) ? groupIsFull : findUnsendableError(amounts, target, profile)
    if (error !== undefined) return { unchanged: error }
    // `observedResponse` is the original's: a ledger with no record of it confirms nothing.
    const partial: Operation = appendReasonNote({ ...created, ...amounts, observedResponse: 'approval' })
    const scheduled =
      amounts.amountMinor === 0
        ? { ...partial, encryptedCard: null }
        : { ...scheduleReversal(partial, reason, nowMs), dueAtMs: created.dueAtMs }
    // Called even with nothing to send, which discards the attempt of an earlier run of this transaction.
    const reversing = permit?.begin(scheduled, nowMs, group) ?? scheduled
    return { changed: [{ ...reversing, ...reversing.reversal?.messageId }], toResult: toNewReservation }
  }

  const isDeclineUnverified = context.channel === 'socket' && profile?.hasUnlistedDecline(target) === true
  const violation = findReversalViolation(group, target, isDeclineUnverified)
  if (violation !== undefined) return { unchanged: violation }
  const requested = applyReversalRequest(appendReasonNote(target), reason, nowMs)
  const isNewlyScheduled = target.reversal === null && requested.reversal !== null
  const scheduled = isNewlyScheduled
    ? { ...requested, dueAtMs: getFullReversalDueMs(group, target, nowMs) }
    : requested
  const reversing = permit?.begin(scheduled, nowMs, group) ?? scheduled
  const reversalRequest: Operation = {
    ...created,
    ...reversing.reversal?.messageId,
    // The totals of an increment are those of its hold.
    amountMinor: (target.kind !== 'INCREMENTO' && target.totals?.authorizedMinor) || target.amountMinor,
    encryptedCard: null,
  }
  const changed = [reversalRequest, target.result === null ? copySendCountToResult(reversing) : reversing]
  return { changed, toResult: toNewReservation }
}

function findUnsendableError(
  { amountMinor }: PartialReversalAmounts,
  target: Operation,
  profile: { readonly supportsPartialReversals: boolean } | undefined,
): RequestError | undefined {
  if (amountMinor === 0) return undefined
  // Without its remainder, the message would reverse the whole amount.
  if (!profile?.supportsPartialReversals) return { error: 'unmapped_partial_reversal' }
  return target.encryptedCard === null ? { error: 'card_erased' } : undefined
}
