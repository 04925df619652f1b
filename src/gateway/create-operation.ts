import { getHoldExpiryMs } from '../domain/client.ts'
import { formatRrn, formatStan, generateId } from '../domain/identifiers.ts'
import { noCurrency } from '../domain/money.ts'
import type { Operation } from '../domain/operation.ts'
import { inheritPaymentData } from '../domain/payment-data.ts'
import { truncatePan } from '../iso/masking/mask.ts'
import { readRequestAttributes } from '../iso/request-attributes.ts'
import type { Clock } from '../runtime/clock.ts'
import type { Command, RequestContext } from './command.ts'

export interface OperationInput {
  readonly context: RequestContext
  readonly command: Command
  readonly fingerprint: string
  readonly seq: number
  readonly clock: Clock
}

/** How long past its deadline an operation may stay in flight before it expires. */
const expiryGraceMs = 1000

const noAttributes = readRequestAttributes('', {}, false)

/** A new operation in flight. Routing and the host profile then give it an issuer and a message. */
export function createOperation(
  input: OperationInput,
  target: Operation | undefined,
  nowMs: number,
): Operation {
  const { context, command, seq, clock } = input
  const { inbound } = command
  const monotonicMs = clock.monotonicMs()
  const arrivedAtMs = Math.round(nowMs - (monotonicMs - context.arrivedAtMs))
  const { bin, last4 } = target ?? truncatePan(command.card?.pan ?? '')
  return {
    seq,
    version: 0,
    id: generateId(seq, arrivedAtMs, clock.random()),
    rootSeq: target?.rootSeq ?? seq,
    originalId: target?.id ?? null,
    referencedId: null,
    client: context.client.name,
    key: context.key,
    fingerprint: input.fingerprint,
    channel: context.channel,
    kind: command.kind,
    reportedKind: null,
    createdAtMs: arrivedAtMs,
    traceId: context.traceId,
    reference: command.reference ?? (context.channel === 'socket' ? null : (target?.reference ?? null)),
    rateReference: command.rateReference ?? null,
    amountMinor: command.amountMinor ?? 0,
    currency: target?.currency ?? command.currency ?? noCurrency,
    acceptsPartial: target === undefined && command.acceptsPartial === true,
    bin,
    last4,
    encryptedCard: target?.encryptedCard ?? null,
    paymentData: target
      ? inheritPaymentData(command.kind, target.paymentData)
      : (command.paymentData ?? null),
    acquirer: command.acquirer ?? null,
    adviceDeclineCode: inbound?.adviceDeclineCode ?? null,
    issuer: target?.issuer ?? '',
    mti: inbound?.mti ?? '',
    stan: formatStan(seq),
    rrn: formatRrn(seq, arrivedAtMs),
    transmissionTime: '',
    fields: {},
    request: inbound?.isAdvice ? { ...noAttributes, isAdvice: true } : noAttributes,
    requestRecord: null,
    responseRecord: null,
    responseValues: null,
    hostRrn: null,
    attempt: 1,
    attemptedAtMs: arrivedAtMs,
    state: 'EN_VUELO',
    dueAtMs: nowMs + Math.max(0, context.deadlineAtMs - monotonicMs) + expiryGraceMs,
    result: null,
    observedResponse: 'none',
    capturedMinor: null,
    refundedMinor: null,
    adjustmentIndex: null,
    totals: null,
    isNonFinalCapture: command.kind === 'CAPTURA' && command.isNonFinalCapture === true,
    remainderMinor: null,
    expiresAtMs:
      command.kind === 'PREAUTORIZACION'
        ? (command.expiresAtMs ?? getHoldExpiryMs(context.client, arrivedAtMs))
        : null,
    isExpired: false,
    reversal: null,
    review: null,
    assignment: null,
    history: [],
  }
}
