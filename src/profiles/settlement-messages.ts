import {
  computeNetMinor,
  createEmptyTotals,
  type PostingType,
  postingTypes,
  type SettlementResponse,
  type Totals,
} from '../domain/batch.ts'
import { findCurrency } from '../domain/money.ts'
import type { MessageId } from '../domain/operation.ts'
import { findFieldSpec, padValue } from '../iso/composite/index.ts'
import { type Fields, type Message, replyTo } from '../iso/message.ts'
import { getMessageClass } from '../iso/mti.ts'
import { translateResponseCode } from './editions/response-codes.ts'
import { networkCodeFields } from './editions/translate.ts'
import { findNearestYear, parseTransmissionTime } from './local-time.ts'
import type { ProfileSettings, ResponseValueName } from './settings.ts'
import { formatNetAmount, type SettlementValues } from './templates/settlement-placeholders.ts'

/** A peer's own totals for one currency. */
export interface TotalsRequest {
  /** The same in each repeat of the request. */
  readonly messageId: string
  readonly currency: string | undefined
  /** Null if the message has no valid totals. */
  readonly totals: Totals | null
}

export type HostSettlementRequest = { readonly businessDate: string | undefined } & (
  | { readonly type: 'cutover'; readonly messageId: string }
  | ({ readonly type: 'totals' } & TotalsRequest)
)

// The parts of a compiled profile that settlement uses. Importing their classes would form a cycle.

interface SettlementTemplate {
  readonly fieldTemplates: readonly { readonly placeholders: readonly { readonly name: string }[] }[]
  fillFields(fields: Fields, context: SettlementContext): Fields
}

interface SettlementContext extends Pick<ProfileSettings, 'timeZone' | 'acquirerId'> {
  readonly mti: string
  readonly messageId: MessageId
  readonly nowMs: number
  readonly settlement: SettlementValues
}

interface ResponseReader {
  readCode(fields: Fields): string | undefined
  readValue(name: ResponseValueName, fields: Fields): string | undefined
}

interface HostResponder {
  findFixedResponse(request: Message): Message | undefined
  buildAcknowledgement(request: Message): Message
}

/** The count field and the amount field of each total. */
const totalsFields: Record<PostingType, readonly [count: number, amount: number]> = {
  credit: [74, 86],
  debitReversal: [75, 87],
  debit: [76, 88],
  creditReversal: [77, 89],
}
const netAmountField = 97
const statusesByCode: Record<string, SettlementResponse['status']> = { 1: 'balanced', 2: 'unbalanced' }
/** A weekend and holidays can put a business date days ahead. A date further away is not trusted. */
const maxDateOffsetMs = 7 * 86_400_000

/** An absent total is zero, as long as the message has a count and an amount, and they agree with its net amount. */
function readTotals(fields: Fields): Totals | null {
  const pairs = Object.values(totalsFields)
  const hasTotals = [0, 1].every((index) => pairs.some((pair) => fields[pair[index] ?? 0] !== undefined))
  const net = fields[netAmountField]
  const totals = createEmptyTotals()
  for (const type of postingTypes) {
    const [count = 0, amountMinor = 0] = totalsFields[type].map((number) => Number(fields[number] ?? 0))
    if (!Number.isSafeInteger(count) || !Number.isSafeInteger(amountMinor)) return null
    totals[type] = { count, amountMinor }
  }
  const netMinor = net === undefined ? undefined : Number(net.replace(/^C/, '').replace(/^D/, '-'))
  return hasTotals && (netMinor ?? computeNetMinor(totals)) === computeNetMinor(totals) ? totals : null
}

const formatMessageId = ({ fields }: Message): string => `${fields[11]}/${fields[7] ?? fields[12] ?? ''}`

export function readTotalsRequest(request: Message): TotalsRequest {
  const currency = (request.fields[50] ?? request.fields[49])?.trim()
  return {
    messageId: formatMessageId(request),
    currency: findCurrency(currency ?? '')?.code ?? currency,
    totals: readTotals(request.fields),
  }
}

/** The response to a peer's totals: the balance status, and the gateway's own `totals`. `code` replaces the 1987 DE39. */
export function buildTotalsResponse(
  { dialect, edition }: ProfileSettings,
  request: Message,
  { totals, isBalanced, code = '00' }: { totals: Totals; isBalanced: boolean; code?: string },
): Message {
  const values: [number, string | undefined][] = [
    ...[15, 28, 29, 50, 60].map((number): [number, string | undefined] => [number, request.fields[number]]),
    ...postingTypes.flatMap((type): [number, string][] => [
      [totalsFields[type][0], String(totals[type].count)],
      [totalsFields[type][1], String(totals[type].amountMinor)],
    ]),
    [netAmountField, formatNetAmount(totals)],
    // Since 1993 the action code is the balance status, and DE66 holds fees.
    [66, edition === 1987 ? (isBalanced ? '1' : '2') : undefined],
  ]
  const fields: Fields = { 39: edition === 1987 ? code : isBalanced ? '500' : '501' }
  for (const [number, value] of values) {
    const spec = findFieldSpec(dialect, String(number))
    if (spec !== undefined && value !== undefined) fields[number] = padValue(spec, value)
  }
  return replyTo(request, fields)
}

/** Builds an issuer's settlement requests, and reads its business dates, cutovers and totals. */
export class SettlementMessages {
  readonly #settings: ProfileSettings
  readonly #template: SettlementTemplate
  readonly #responses: ResponseReader
  readonly #network: HostResponder

  constructor(
    settings: ProfileSettings,
    template: SettlementTemplate,
    responses: ResponseReader,
    network: HostResponder,
  ) {
    this.#network = network
    this.#settings = settings
    this.#template = template
    this.#responses = responses
  }

  get timeZone(): string {
    return this.#settings.timeZone
  }

  /** False if the dialect has no field for the built-in totals, and the profile names no other. */
  get hasTotalsFields(): boolean {
    return this.#template.fieldTemplates.some(({ placeholders }) =>
      placeholders.some(({ name }) => name.startsWith('totals.')),
    )
  }

  buildRequest(settlement: SettlementValues, messageId: MessageId, nearMs: number): Message {
    const { messages, timeZone, acquirerId, module } = this.#settings
    const mti = messages.settlement.mti?.value ?? ''
    const nowMs = parseTransmissionTime(messageId.transmissionTime, nearMs)
    const context = { mti, messageId, nowMs, timeZone, acquirerId, settlement }
    const message = { mti, fields: this.#template.fillFields({}, context) }
    return module?.transformRequest?.(message, { name: 'settlement' }) ?? message
  }

  /** Undefined for a temporary error, after which the request is repeated. */
  parseResponse({ fields }: Message): SettlementResponse | undefined {
    const code = this.#responses.readCode(fields) ?? null
    if (this.#settings.reversalResponseCodes.temporary.includes(code ?? '')) return undefined
    const status = statusesByCode[this.#responses.readValue('settlementCode', fields) ?? ''] ?? 'error'
    return { status, code, hostTotals: readTotals(fields) }
  }

  /** YYYY-MM-DD. */
  readBusinessDate({ fields }: Message, nowMs: number): string | undefined {
    const monthDay = this.#responses.readValue('businessDate', fields)?.slice(-4)
    if (monthDay === undefined) return undefined
    const date = `${findNearestYear(monthDay, nowMs)}-${monthDay.slice(0, 2)}-${monthDay.slice(2)}`
    const dateMs = Date.parse(date)
    // Date.parse accepts 30 February.
    const isValid = new Date(dateMs).getUTCDate() === Number(monthDay.slice(2))
    return isValid && Math.abs(dateMs - nowMs) <= maxDateOffsetMs ? date : undefined
  }

  isNotFoundCode(reversalResponseCode: string): boolean {
    return this.#settings.reversalResponseCodes.notFound.includes(reversalResponseCode)
  }

  /** Undefined unless `request` is a cutover or the host's totals, and has no fixed response. */
  parseHostRequest(request: Message, nowMs: number): HostSettlementRequest | undefined {
    const { edition, cutoverCode, networkCodes } = this.#settings
    if (this.#network.findFixedResponse(request) !== undefined) return undefined
    const messageClass = getMessageClass(request.mti)
    const businessDate = this.readBusinessDate(request, nowMs)
    if (messageClass === 'reconciliation')
      return { type: 'totals', businessDate, ...readTotalsRequest(request) }
    // A host's own code for its echo or sign-on may equal the default `cutoverCode`.
    const isCutover =
      messageClass === 'networkManagement' &&
      cutoverCode !== undefined &&
      request.fields[networkCodeFields[edition]] === cutoverCode &&
      !Object.values(networkCodes).includes(cutoverCode)
    return isCutover ? { type: 'cutover', businessDate, messageId: formatMessageId(request) } : undefined
  }

  buildTotalsResponse(request: Message, totals: Totals, isBalanced: boolean): Message {
    return buildTotalsResponse(this.#settings, request, { totals, isBalanced })
  }

  buildCutoverResponse(request: Message): Message {
    return this.#network.buildAcknowledgement(request)
  }

  buildFormatErrorResponse(request: Message): Message {
    return replyTo(request, { 39: translateResponseCode('30', this.#settings.edition) })
  }
}
