import type { Clock } from '../../runtime/clock.ts'
import type { OperationRepository } from '../operation-repository.ts'
import type { SequenceAllocator } from '../sequence-allocator.ts'
import type { AttemptServices, ReversalAttempt } from './reversal-attempt.ts'

interface VerificationServices extends AttemptServices {
  operations: OperationRepository
  sequence: SequenceAllocator
  clock: Clock
}

/**
 * Resolves to true if the ledger has no balance for any of `followUpsToVerify`. Call it after the response to the
 * attempt's inquiry: a follow-up that is not posted now was not posted then. One that is posted is rechecked at once.
 */
export async function verifyFollowUps(
  { issuer, keyring, operations, sequence, clock }: VerificationServices,
  { followUpsToVerify, card, timeoutMs }: ReversalAttempt,
): Promise<boolean> {
  for (const followUp of followUpsToVerify) {
    const messageId = await sequence.allocateMessageId()
    const inquiry = issuer.profile.buildInquiry(followUp, card ?? keyring.decryptCard(followUp), messageId)
    const outcome = await issuer.sendPriorityMessage(inquiry, clock.monotonicMs() + timeoutMs)
    if (outcome.kind !== 'answered') return false
    const { status } = issuer.profile.parseInquiryResponse(outcome.response)
    if (status === 'no_record' || status === 'zero_balance') continue
    if (status === 'outstanding') {
      // After its first attempt, the due time of a recheck is its lease.
      await operations.update(followUp.seq, (stored, nowMs) =>
        stored.reversal?.step === 'recheck' && stored.reversal.stepAttemptCount === 0
          ? { ...stored, dueAtMs: nowMs }
          : stored,
      )
    }
    return false
  }
  return true
}
