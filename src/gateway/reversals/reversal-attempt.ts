import type { Card } from '../../domain/card.ts'
import {
  appendHistoryEntry,
  findOriginal,
  isPartialReversal,
  type MessageId,
  type Operation,
  type OperationGroup,
  type Reversal,
} from '../../domain/operation.ts'
import {
  compareLedgerAmount,
  findFollowUpsAwaitingRecheck,
  getExpectedLedgerMinor,
  isAwaitingFirstSend,
  maySendReversal,
} from '../../domain/partial-reversal.ts'
import {
  applyInquiryResult,
  applyReversalResponse,
  beginReversalAttempt,
  isAwaitingSameResponse,
  requireReversal,
} from '../../domain/reversal.ts'
import type { Message } from '../../iso/message.ts'
import type { Keyring } from '../../security/keyring.ts'
import type { Store } from '../../store/store.ts'
import type { AnsweredOutcome, Issuer } from '../issuer.ts'
import { applyHostDate } from '../settlement/batch-assigner.ts'

export interface AttemptServices {
  issuer: Issuer
  store: Store
  keyring: Keyring
}

/** A committed message, and its operation as committed. */
export interface ReversalAttempt {
  readonly operation: Operation
  readonly message: Message
  readonly card: Card | undefined
  readonly atMs: number
  readonly timeoutMs: number
  readonly leaseEndMs: number
  /** For an inquiry: the amount that confirms the reversal, as known when it is sent. */
  readonly expectedMinor: number | undefined
  /** For an inquiry: the follow-ups that must have no balance after its response, or that response proves nothing. */
  readonly followUpsToVerify: readonly Operation[]
}

const maxTimeoutMultiplier = 4
const leaseMarginMs = 250

/** The next message of `operation`, if one is due. `knownCard` saves decrypting its card again. */
export function beginAttempt(
  { issuer, keyring }: AttemptServices,
  operation: Operation,
  group: OperationGroup,
  messageId: MessageId,
  nowMs: number,
  knownCard?: Card,
): ReversalAttempt | undefined {
  const { reversal, dueAtMs } = operation
  const isDue = (dueAtMs !== null && dueAtMs <= nowMs) || isAwaitingFirstSend(operation)
  if (reversal === null || !isDue || !maySendReversal(group, operation)) return undefined
  // A permit is acquired before the transaction, and an unsent payment may since have been routed to another issuer.
  if (operation.issuer !== issuer.name) return undefined
  const { timeoutMs, retryDelayMs } = computeRetrySchedule(reversal, issuer)
  const begun = beginReversalAttempt(operation, messageId, nowMs + retryDelayMs)
  const card = knownCard ?? keyring.decryptCard(begun)
  const original = isPartialReversal(begun) ? findOriginal(group, begun) : undefined
  const message =
    reversal.step === 'reverse'
      ? issuer.profile.buildReversal(begun, card, { original })
      : issuer.profile.buildInquiry(original ?? begun, card, messageId)
  const entry = {
    atMs: nowMs,
    event: 'sent',
    mti: message.mti,
    record: issuer.profile.wireRecorder.recordMessage(
      issuer.security?.addPlaceholders(message) ?? message,
      begun,
    ),
  } as const
  return {
    operation: appendHistoryEntry(begun, entry),
    message,
    card,
    atMs: nowMs,
    timeoutMs,
    leaseEndMs: nowMs + retryDelayMs,
    expectedMinor: reversal.step === 'reverse' ? undefined : getExpectedLedgerMinor(group, operation),
    followUpsToVerify: reversal.step === 'reverse' ? [] : findFollowUpsAwaitingRecheck(group, operation),
  }
}

export function applyAttemptResponse(
  { issuer, store }: AttemptServices,
  current: Operation,
  group: OperationGroup,
  attempt: ReversalAttempt,
  outcome: AnsweredOutcome,
  nowMs: number,
): Operation {
  if (!isAwaitingSameResponse(current, attempt.operation)) return current
  const { policy, profile } = issuer
  const { response } = outcome
  const operation = appendHistoryEntry(current, {
    atMs: nowMs,
    event: 'received',
    mti: response.mti,
    record: profile.wireRecorder.recordMessage(issuer.getReceivedMessage(outcome), current),
  })
  if (requireReversal(current).step === 'reverse') {
    const dated = applyHostDate(issuer, operation, response, nowMs, attempt.message)
    return applyReversalResponse(dated, profile.parseReversalResponse(response), policy, nowMs)
  }
  // A forward clock step must not count towards `quietMs`.
  const asOfMs = attempt.atMs - store.measureForwardStepsMs(policy.quietMs)
  const { expectedMinor, followUpsToVerify } = attempt
  // A follow-up may have been posted during the inquiry, and reversed again before it was verified.
  const isFollowUpReopened = followUpsToVerify.some(
    ({ seq, reversal }) => group.find((each) => each.seq === seq)?.reversal?.cycle !== reversal?.cycle,
  )
  if (
    isFollowUpReopened ||
    expectedMinor === undefined ||
    expectedMinor !== getExpectedLedgerMinor(group, current)
  )
    return applyInquiryResult(operation, { status: 'unknown', asOfMs }, policy, nowMs)
  const { status: ledgerStatus, outstandingMinor } = profile.parseInquiryResponse(response)
  const status =
    outstandingMinor === undefined ? ledgerStatus : compareLedgerAmount(outstandingMinor, expectedMinor)
  return applyInquiryResult(operation, { status, asOfMs }, policy, nowMs)
}

/** The timeout of a reversal's next message, and the delay before it is sent again if no response arrives. */
function computeRetrySchedule(
  { step, stepAttemptCount }: Reversal,
  issuer: Issuer,
): { timeoutMs: number; retryDelayMs: number } {
  const firstTimeoutMs = issuer.settings.reversalTimeoutMs
  const backoffMs = issuer.policy.backoffMs(stepAttemptCount + 1)
  // A repeat keeps its STAN, so a slow response to an earlier attempt still matches. Each inquiry has a new STAN,
  // so its timeout must grow, or a slow host's responses would never match.
  const uncappedMs =
    step === 'reverse'
      ? Math.max(firstTimeoutMs, backoffMs - leaseMarginMs)
      : firstTimeoutMs * 2 ** stepAttemptCount
  const timeoutMs = Math.min(uncappedMs, firstTimeoutMs * maxTimeoutMultiplier)
  return { timeoutMs, retryDelayMs: Math.max(timeoutMs + leaseMarginMs, backoffMs) }
}
