import { setTimeout as delay } from 'node:timers/promises'
import { formatAmount } from '../../domain/money.ts'
import { getResult } from '../../domain/outcome.ts'
import type { ReversalResponseStatus } from '../../domain/reversal.ts'
import type { IssuerSettings } from '../../gateway/issuer.ts'
import { systemClock } from '../../runtime/clock.ts'
import type { StepResult, TestRequest, TestSession } from './test-session.ts'

const maxAttemptCount = 3

/** Reverses each request that may have moved money, follow-ups before their originals. */
export async function reverseTestCharges(
  session: TestSession,
  settings: IssuerSettings,
  declinedPan: string,
): Promise<StepResult> {
  const charges = session.requests
    .filter((request) => mayHaveCharged(request, settings, declinedPan))
    .reverse()
  const unreversed: string[] = []
  for (const request of charges) {
    if (await reverseCharge(session, settings, request)) continue
    const { mti, stan, rrn, hostRrn, amountMinor, currency } = request.operation
    unreversed.push(`${mti} STAN ${stan} RRN ${hostRrn ?? rrn} for ${formatAmount(amountMinor, currency)}`)
  }
  if (unreversed.length === 0) {
    const evidence =
      settings.confirm === 'inquiry' ? 'confirmed by inquiry' : 'not confirmed against a statement'
    return { status: 'passed', detail: `${charges.length} test operations reversed, ${evidence}` }
  }
  return {
    status: 'failed',
    detail: `may still be outstanding: ${unreversed.join('; ')}`,
    fix: "asking the host's operator to reverse these operations",
  }
}

function mayHaveCharged(
  { operation, outcome, card }: TestRequest,
  { profile }: IssuerSettings,
  declinedPan: string,
): boolean {
  const result = getResult(outcome)
  if (result !== 'RECHAZADA') return result !== 'NO_ENVIADA'
  // For a card that should be approved, a code that is in no list might be this host's approval.
  return card.pan !== declinedPan && profile.hasUnlistedDecline(operation)
}

async function reverseCharge(
  session: TestSession,
  settings: IssuerSettings,
  request: TestRequest,
): Promise<boolean> {
  const wasApproved =
    request.outcome.cause === 'approved' || request.outcome.cause === 'unacceptable_approval'
  // A request without a response may still be posted after its reversal found nothing.
  const quietAtMs = request.outcome.response ? 0 : request.operation.attemptedAtMs + settings.quietMs
  for (let attempt = 1; attempt <= maxAttemptCount; attempt++) {
    const isQuiet = systemClock.nowMs() >= quietAtMs
    if (!request.isReversed) {
      const status = await sendReversalWithFallback(session, request)
      if (status === 'notFound' && !isQuiet) await delay(quietAtMs - systemClock.nowMs() + 1)
      if (status === 'notFound' && !wasApproved && isQuiet) return true
    }
    if (settings.confirm !== 'inquiry' && request.isReversed) return true
    if (settings.confirm !== 'inquiry') continue
    const balance = await session.sendInquiry(request)
    if (balance?.status === 'zero_balance') return true
    // The host accepted a reversal without applying it, and may ignore a repeat of that message.
    if (request.isReversed) session.startReversalCycle(request)
  }
  return false
}

/** The profile under test may be wrong, so an original that is not found is also named by its own STAN. */
async function sendReversalWithFallback(
  session: TestSession,
  request: TestRequest,
): Promise<ReversalResponseStatus | undefined> {
  const status = (await session.sendReversal(request))?.status
  if (status !== 'notFound' || request.reusesStan) return status
  session.startReversalCycle(request)
  request.reusesStan = true
  return sendReversalWithFallback(session, request)
}
