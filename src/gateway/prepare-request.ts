import { findPrecedingChange, getRestoredBalances } from '../domain/advice-order.ts'
import { Balances } from '../domain/balances.ts'
import { findLimitViolation, type LimitViolation } from '../domain/client.ts'
import { allowCompletion } from '../domain/completion-rules.ts'
import { isRequestError, type RequestError } from '../domain/errors.ts'
import { allowFollowUp, type FollowUp, type FollowUpKind } from '../domain/follow-up-rules.ts'
import { appendHistoryNote, isAdvice, type Operation, type ResultCause } from '../domain/operation.ts'
import { completeOperation } from '../domain/outcome.ts'
import { selectRefundOriginal } from '../domain/refund-rules.ts'
import { getNextState } from '../domain/state-machine.ts'
import { EncodeError } from '../iso/errors.ts'
import { transmissionTime } from '../iso/message.ts'
import { asRepeat } from '../iso/mti.ts'
import { readRequestAttributes } from '../iso/request-attributes.ts'
import { PaymentDataError } from '../profiles/payment-data-validator.ts'
import { omitPinKeyFields } from '../profiles/security-fields.ts'
import type { TransactionSnapshot } from '../store/transaction.ts'
import type { Command } from './command.ts'
import { createOperation } from './create-operation.ts'
import { archiveAttempt } from './earlier-attempt.ts'
import { wasReversedBeforeArrival } from './iso-requests/unmatched-reversals.ts'
import type { Issuer, PreparedRequest } from './issuer.ts'
import {
  hasPanInKey,
  type ReservationChange,
  type ReservationRequest,
  type ReservationServices,
  toNewReservation,
} from './reservation.ts'

/** Validates, routes and maps a request that is no replay. It runs inside the store transaction, and may run again. */
export function prepareRequest(
  services: ReservationServices,
  request: ReservationRequest,
  target: Operation | undefined,
  snapshot: TransactionSnapshot,
  nowMs: number,
): ReservationChange {
  const { context, command } = request
  const { existingOperation: existing } = snapshot
  if (!existing && isLinkedToCancelledSale(command, target, snapshot))
    return { unchanged: { error: 'store_unavailable' } }
  const followUp = target && checkFollowUp(request, target, snapshot, nowMs)
  if (isRequestError(followUp)) return { unchanged: followUp }
  if (command.kind === 'DEVOLUCION' && !target && !context.client.allowsUnlinkedRefunds)
    return { unchanged: { error: 'unlinked_refund_not_allowed' } }

  if (!existing && (command.expiresAtMs ?? Infinity) <= nowMs)
    return { unchanged: { error: 'expiry_in_past' } }

  const created = createOperation(request, target, nowMs)
  const attempt = existing ? startNewAttempt(existing, created) : created
  const draft = followUp ? applyFollowUp(attempt, followUp) : attempt
  const isRepeat = existing?.state === 'EN_VUELO'
  const routed = target ?? (isRepeat ? existing : undefined)
  const { issuers } = services
  const issuer = routed ? issuers.findByName(routed.issuer) : issuers.routeByPan(command.card?.pan ?? '')
  if (issuer === undefined) return completeUnsent(draft, routed ? 'down' : 'no_issuer', nowMs)

  if (draft.isNonFinalCapture && !issuer.profile.supportsMultipleCaptures)
    return { unchanged: { error: 'unmapped_non_final_capture' } }

  const movesNoMoney = draft.kind === 'CONSULTA' || draft.kind === 'VERIFICACION'
  const isLimited =
    !isRepeat && (draft.kind === 'AJUSTE' || draft.kind === 'INCREMENTO' || (!target && !movesNoMoney))
  const violation = isLimited
    ? findLimitViolation(context.client, followUp?.totalMinor ?? draft.amountMinor, draft.currency)
    : undefined
  // The client's limits never decline a debit that has already happened.
  const isDebitAdvice = isAdvice(draft) && draft.kind !== 'DEVOLUCION' && target?.kind !== 'DEVOLUCION'
  const notSentCause = isRepeat
    ? undefined
    : findNotSentCause(
        services,
        request,
        draft,
        isDebitAdvice ? undefined : violation,
        issuer,
        snapshot,
        nowMs,
      )
  const review = followUp?.review ?? (isDebitAdvice ? violation : undefined) ?? command.review
  // Each use of a STAN takes a later second, so retries that send nothing would move its time into the future.
  const time = notSentCause
    ? transmissionTime(nowMs)
    : isRepeat
      ? draft.transmissionTime
      : allocateTime(services, request, draft.stan, nowMs)
  const operation: Operation = {
    ...draft,
    issuer: issuer.name,
    transmissionTime: time,
    review: draft.review ?? (draft.adviceDeclineCode === null ? (review ?? null) : null),
  }

  const mapped = mapRequest(services, request, issuer, operation, followUp?.original, isRepeat, nowMs)
  if (isRequestError(mapped)) return { unchanged: mapped }
  if (notSentCause !== undefined) return completeUnsent(mapped.operation, notSentCause, nowMs)
  const pending = { issuer, request: mapped.encoded }
  return {
    changed: [mapped.operation],
    toResult: (reserved) => ({ operation: reserved, isReplay: false, pending }),
  }
}

/** Builds and encodes the message, so that one which the host's dialect cannot carry reserves no key. */
function mapRequest(
  { keyring }: ReservationServices,
  { context, command, seq, encryptedCard }: ReservationRequest,
  issuer: Issuer,
  draft: Operation,
  original: Operation | undefined,
  isRepeat: boolean,
  nowMs: number,
): { operation: Operation; encoded: PreparedRequest } | RequestError {
  const card = (original && keyring.decryptCard(original)) ?? command.card
  if (card === undefined) return { error: 'card_erased' }
  if (original && hasPanInKey(context, card)) return { error: 'pan_in_key' }
  const { profile, security } = issuer
  const pin = security?.findPin(command.inbound?.message, command.pinSource, context.client.name)
  try {
    const message = profile.buildRequest({
      operation: draft,
      client: context.client,
      details: pin ? omitPinKeyFields(command, pin.source.ksnField) : command,
      card,
      original,
      nowMs,
    })
    const encoded = issuer.prepareRequest(
      isRepeat ? { ...message, mti: asRepeat(message.mti) } : message,
      pin,
    )
    const fields = profile.selectStoredFields(message, draft)
    const operation: Operation = {
      ...draft,
      encryptedCard:
        draft.encryptedCard ??
        command.encryptedCard ??
        (draft.rootSeq === seq ? encryptedCard : undefined) ??
        keyring.encryptCard(draft.rootSeq, card),
      mti: message.mti,
      fields,
      request: readRequestAttributes(message.mti, fields, context.channel === 'socket'),
      requestRecord: profile.wireRecorder.recordRequest(encoded.message, draft, fields),
    }
    const isReferenceRemoved =
      draft.attempt === 1 && draft.kind === 'DEVOLUCION' && !original && command.inbound?.hasOriginalData
    const note = 'the reference named no stored original, and was not forwarded'
    return { operation: isReferenceRemoved ? appendHistoryNote(operation, note, nowMs) : operation, encoded }
  } catch (error) {
    if (error instanceof PaymentDataError) return { error: 'values_not_carried', problems: error.problems }
    if (!(error instanceof EncodeError)) throw error
    return {
      error: 'unencodable',
      field: error.field ? error.path : undefined,
      message: error.message,
    }
  }
}

/**
 * A debit advice is linked before its transaction, and its sale's reversal or void may be committed in between. The host
 * would then cancel both or neither, by their order. With no response the advice is repeated, and becomes a new debit.
 */
function isLinkedToCancelledSale(
  { kind, inbound, target: linkedId }: Command,
  target: Operation | undefined,
  { group }: TransactionSnapshot,
): boolean {
  const isDebitAdvice = inbound?.isAdvice === true && (kind === 'CAPTURA' || kind === 'AJUSTE')
  if (!isDebitAdvice || target === undefined || target.id !== linkedId) return false
  return (
    target.reversal !== null || (target.state === 'ANULADA' && getRestoredBalances(group).isVoided(target))
  )
}

function completeUnsent(operation: Operation, cause: ResultCause, nowMs: number): ReservationChange {
  return { changed: [completeOperation(operation, { cause }, nowMs)], toResult: toNewReservation }
}

function checkFollowUp(
  { context, command }: ReservationRequest,
  target: Operation,
  { group, existingOperation }: TransactionSnapshot,
  nowMs: number,
): FollowUp | RequestError {
  // The repeat of an advice was allowed the first time, and already counts against the limits.
  if (existingOperation?.state === 'EN_VUELO') {
    // The command does not tell a void from an adjustment; the first attempt did.
    const kind = existingOperation.kind as FollowUpKind
    const { amountMinor, referencedId } = existingOperation
    const original =
      group.find(({ id }) => id === referencedId) ??
      (kind === 'DEVOLUCION' ? selectRefundOriginal(new Balances(group), target, amountMinor) : target)
    return { kind, amountMinor, original }
  }
  if (command.isOwnCompletion) return allowCompletion(group, target, command.amountMinor ?? 0)
  const preceding = command.inbound?.isAdvice && findPrecedingChange(group, target, command.kind, nowMs)
  if (preceding) return { error: 'advice_deferred', precedingId: preceding.id }
  return allowFollowUp(group, target, {
    kind: command.kind as FollowUpKind,
    amountMinor: command.amountMinor,
    isAdvice: command.inbound?.isAdvice === true,
    canCompletePurchase: context.channel !== 'json',
    isRefundLimitedToCapture: context.channel === 'json',
    isNonFinalCapture: command.isNonFinalCapture === true,
    nowMs,
  })
}

function applyFollowUp(attempt: Operation, { kind, amountMinor, original }: FollowUp): Operation {
  const referencedId = kind === 'DEVOLUCION' && isAdvice(attempt) ? original.id : null
  return { ...attempt, kind, amountMinor, referencedId }
}

/** A new attempt keeps the id, STAN and RRN of `existing`. */
function startNewAttempt(existing: Operation, { attemptedAtMs, dueAtMs, paymentData }: Operation): Operation {
  const state = existing.state === 'EN_VUELO' ? existing.state : getNextState(existing.state, 'retry')
  return {
    ...archiveAttempt(existing),
    state,
    result: null,
    attempt: existing.attempt + 1,
    attemptedAtMs,
    dueAtMs,
    paymentData,
  }
}

function allocateTime(
  { sequence }: ReservationServices,
  { allocated }: ReservationRequest,
  stan: string,
  nowMs: number,
): string {
  const second = Math.floor(nowMs / 1000)
  if (allocated.messageId?.stan !== stan || allocated.atSecond !== second) {
    allocated.messageId = sequence.allocateMessageIdForStan(stan)
    allocated.atSecond = second
  }
  return allocated.messageId.transmissionTime
}

function findNotSentCause(
  { admission }: ReservationServices,
  { context, command, clock, queuedAtMs, clockStepMs }: ReservationRequest,
  operation: Operation,
  violation: LimitViolation | undefined,
  issuer: Issuer,
  snapshot: TransactionSnapshot,
  nowMs: number,
): ResultCause | undefined {
  if (wasReversedBeforeArrival(context, command, snapshot, nowMs - clockStepMs))
    return 'reversed_before_arrival'
  if (violation) return violation.reason
  if (context.isDisconnected?.()) return 'deadline'
  const monotonicMs = clock.monotonicMs()
  return (
    issuer.link.findOutage(operation, monotonicMs) ??
    admission.checkReservation(context, issuer, operation, queuedAtMs, monotonicMs)
  )
}
