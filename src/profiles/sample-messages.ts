import { createEmptyTotals } from '../domain/batch.ts'
import type { Client } from '../domain/client.ts'
import type { Kind, MessageId, Operation } from '../domain/operation.ts'
import { completeOperation } from '../domain/outcome.ts'
import { beginReversalAttempt, scheduleReversal } from '../domain/reversal.ts'
import { encode } from '../iso/codec/encode.ts'
import { EncodeError } from '../iso/errors.ts'
import { type Message, transmissionTime } from '../iso/message.ts'
import { readRequestAttributes } from '../iso/request-attributes.ts'
import type { HostProfile } from './host-profile.ts'
import type { InboundRequest } from './inbound-request.ts'
import { type MessageName, networkRequestNames, ProfileError } from './settings.ts'
import type { TemplateProfile } from './template-profile.ts'
import { isOverlapping } from './templates/compile-messages.ts'

const card = { pan: '4111111111111111', expiry: '2812' }
const client = {
  terminal: 'TERM1',
  merchantId: 'SHOP',
  merchantName: 'SHOP',
  merchantCategory: '5999',
} as Client

/**
 * The messages that `profile` builds for a sample JSON payment, each checked against the dialect. Throws a
 * ProfileError that names the template of a field that cannot be encoded.
 */
export function buildSampleMessages(profile: TemplateProfile, nowMs: number): Map<MessageName, Message> {
  const messages = new Map<MessageName, Message>()
  const createMessageId = (): MessageId => ({
    stan: String(messages.size + 1).padStart(6, '0'),
    transmissionTime: transmissionTime(nowMs),
  })
  const addMessage = (name: MessageName, build: () => Message): Message => {
    const message = buildEncodable(profile, name, build)
    messages.set(name, message)
    return message
  }
  const addRequest = (name: MessageName, kind: Kind, original?: Operation): Operation => {
    const draft = createSampleOperation(kind, createMessageId(), nowMs)
    const details = { cvv: original ? undefined : '123' }
    const request = addMessage(name, () =>
      profile.buildRequest({ operation: draft, client, details, card, original, nowMs }),
    )
    const sent = recordSentRequest(profile, draft, request)
    const response = {
      mti: request.mti,
      code: undefined,
      status: 'approved',
      // Digits, because some dialects define DE38 as numeric.
      authorizationCode: '123456',
      fields: null,
    } as const
    return completeOperation(sent, { cause: 'approved', response }, nowMs)
  }

  const purchase = addRequest('purchase', 'COMPRA')
  const hold = addRequest('preAuthorization', 'PREAUTORIZACION')
  addRequest('capture', 'CAPTURA', hold)
  addRequest('refund', 'DEVOLUCION', purchase)
  const reversing = beginReversalAttempt(
    scheduleReversal(purchase, 'timeout', nowMs),
    createMessageId(),
    nowMs,
  )
  addMessage('reversal', () => profile.buildReversal(reversing, card, { isStrict: true }))
  addMessage('inquiry', () => profile.buildInquiry(reversing, card, createMessageId(), { isStrict: true }))
  for (const name of networkRequestNames)
    addMessage(name, () => profile.networkManagement.buildRequest(name, createMessageId()))
  addRequest('verification', 'VERIFICACION')
  addRequest('increment', 'INCREMENTO', hold)
  if (profile.settlement.hasTotalsFields) {
    const totals = { ...createEmptyTotals(), debit: { count: 1, amountMinor: 125_000 } }
    const businessDate = new Date(nowMs).toISOString().slice(0, 10)
    const values = { batch: 1, businessDate, currency: '840', totals }
    addMessage('settlement', () => profile.settlement.buildRequest(values, createMessageId(), nowMs))
  }

  // These variants are only checked: the JSON API sends no void, and a reason or a remainder may select another template.
  for (const reason of ['requested', 'malfunction'] as const) {
    const operation = beginReversalAttempt(
      scheduleReversal(purchase, reason, nowMs),
      createMessageId(),
      nowMs,
    )
    buildEncodable(profile, 'reversal', () => profile.buildReversal(operation, card, { isStrict: true }))
  }
  if (profile.supportsPartialReversals) checkPartialReversal(profile, purchase, reversing)
  const inbound = { message: { mti: purchase.mti, fields: {} } } as InboundRequest
  for (const [name, kind, original] of [
    ['void', 'ANULACION', purchase],
    ['other', 'OTRA'],
  ] as const) {
    const operation = { ...createSampleOperation(kind, createMessageId(), nowMs), channel: 'socket' } as const
    buildEncodable(profile, name, () =>
      profile.buildRequest({ operation, client, details: { inbound }, card, original, nowMs }),
    )
  }
  return messages
}

/** A dialect that cannot encode a built-in template only disables partial reversals, which its host may not have. */
function checkPartialReversal(profile: TemplateProfile, original: Operation, reversing: Operation): void {
  const partial = { ...reversing, kind: 'REVERSO', amountMinor: 25_000, remainderMinor: 100_000 } as const
  try {
    buildEncodable(profile, 'reversal', () =>
      profile.buildReversal(partial, card, { original, isStrict: true }),
    )
  } catch (error) {
    if (!(error instanceof ProfileError && error.origin.isBuiltIn)) throw error
    profile.supportsPartialReversals = false
  }
}

function buildEncodable(profile: TemplateProfile, name: MessageName, build: () => Message): Message {
  try {
    const message = build()
    encode(profile.dialect, message)
    return message
  } catch (error) {
    throw error instanceof EncodeError ? toProfileError(profile, name, error) : error
  }
}

function toProfileError(
  { messages, settings }: TemplateProfile,
  name: MessageName,
  error: EncodeError,
): Error {
  const template = messages.templates[name].fieldTemplates.find(({ path }) =>
    isOverlapping(path, error.path ?? ''),
  )
  const origin = template?.origin ?? settings.messages[name].mti?.origin
  if (origin === undefined) return error
  const fix = origin.isBuiltIn
    ? `override messages.${name}.fields.${template?.path ?? error.path}, or correct the dialect`
    : 'correct the template or the dialect'
  return new ProfileError(
    origin,
    `cannot be encoded in the ${name} message of dialect ${settings.dialect.name}: ${error.message}; ${fix}`,
    { cause: error },
  )
}

/** `draft` with the values of `request` that its row would store. */
export function recordSentRequest(profile: HostProfile, draft: Operation, request: Message): Operation {
  const fields = profile.selectStoredFields(request, draft)
  return { ...draft, mti: request.mti, fields, request: readRequestAttributes(request.mti, fields, false) }
}

/** Has only the properties that templates and the classification of a response read. */
export function createSampleOperation(kind: Kind, messageId: MessageId, nowMs: number): Operation {
  const values: Partial<Operation> = {
    ...messageId,
    id: '01JBX3A7K2M4N6P8R0S2T4V6W8',
    kind,
    channel: 'json',
    state: 'EN_VUELO',
    rrn: `100100${messageId.stan}`,
    reference: '1',
    rateReference: '1',
    amountMinor: kind === 'VERIFICACION' ? 0 : 125_000,
    remainderMinor: null,
    currency: '840',
    acceptsPartial: false,
    bin: card.pan.slice(0, 6),
    last4: card.pan.slice(-4),
    createdAtMs: nowMs,
    attemptedAtMs: nowMs,
    adviceDeclineCode: null,
    hostRrn: null,
    responseValues: null,
  }
  return values as Operation
}
