import { formatAmountField } from '../domain/money.ts'
import type { Fields, Message } from '../iso/message.ts'
import type { Clock } from '../runtime/clock.ts'
import { selectResponseCode, shouldPost } from './authorization-rules.ts'
import { BusinessDays, buildSettlementResult, parseSettlementRequest } from './business-days.ts'
import { buildCardCheckFields } from './card-checks.ts'
import { getReplacementMinor, isEdition1993, toMti1987 } from './editions.ts'
import type { LedgerFile } from './ledger-file.ts'
import {
  findPreviousTransmission,
  findTargetByStan,
  findTargetOperation,
  getApprovalCode,
  getRrn,
} from './matching.ts'
import type { MessageBuilder } from './message-builder.ts'
import {
  changesOriginal,
  isAmendment,
  type LedgerEntry,
  type Operation,
  OperationLedger,
} from './operation-ledger.ts'
import type { HostBehaviour } from './options.ts'
import { parseRequestAttributes } from './request-attributes.ts'
import { isApprovalCode } from './response-codes.ts'

/** How a fault changes the handling of one message. */
export interface FaultEffect {
  /** The DE39 of the response, or null if the response is never sent. */
  code?: string | null
  /** Whether the message is posted to the ledger. */
  applied: boolean
  isPartial?: boolean
}

interface IssuerOptions {
  clock: Clock
  builder: MessageBuilder
  behaviour: HostBehaviour
  file: LedgerFile | undefined
}

/** A response before conversion to the request's edition and dialect. `code` is a 1987 response code. */
interface Decision {
  code: string
  fields?: Fields
}

const noFault: FaultEffect = { applied: true }
const maxAmountMinor = 999_999_999_999

/** Handles requests against the ledger. There is no duplicate detection: a request received twice is posted twice. */
export class Issuer {
  ledger = new OperationLedger()
  businessDays: BusinessDays
  readonly #options: IssuerOptions

  constructor(options: IssuerOptions) {
    this.#options = options
    this.businessDays = new BusinessDays(options.behaviour.cutover)
    for (const entry of options.file?.readEntries() ?? []) {
      if (entry.type === 'settlement') this.businessDays.applySettlement(entry)
      else this.#applyEntry(entry)
    }
  }

  handleRequest(request: Message, effect = noFault): Message {
    const { code, fields } = this.#routeRequest(request, effect)
    const { builder, clock } = this.#options
    const dateField = this.businessDays.getDateField(request.mti, clock.nowMs())
    return builder.buildResponse(
      request,
      effect.code ?? code,
      dateField ? { ...dateField, ...fields } : fields,
    )
  }

  reset(): void {
    this.#options.file?.clear()
    this.ledger = new OperationLedger()
    this.businessDays = new BusinessDays(this.#options.behaviour.cutover)
  }

  #routeRequest(request: Message, effect: FaultEffect): Decision {
    switch (toMti1987(request.mti).slice(0, 3)) {
      case '010':
      case '012':
      case '020':
      case '022':
        return this.#handleAuthorization(request, effect)
      case '040':
      case '042':
        return this.#handleReversal(request, effect)
      case '050':
      case '052':
        return this.#handleSettlement(request, effect)
      case '060':
        return this.#handleInquiry(request)
      case '080':
      case '082':
        return this.#handleNetworkManagement(request)
      default:
        return { code: '40' }
    }
  }

  #handleAuthorization(request: Message, effect: FaultEffect): Decision {
    const attributes = parseRequestAttributes(this.ledger, request, this.#options)
    if (attributes === undefined) return { code: '30' }
    const previous = findPreviousTransmission(this.ledger, request, attributes)
    const code = selectResponseCode(this.ledger, request, attributes, previous)
    const isPartial = effect.isPartial && !isAmendment(attributes.kind)
    const approvedMinor = isPartial ? Math.ceil(attributes.requestedMinor / 2) : attributes.requestedMinor
    const isPosted = code === '00' && effect.applied && shouldPost(request, attributes, previous)
    const previousMinor = previous?.chargedMinor ?? 0
    // An amendment sets an amount, so its retransmission adds nothing. A void may have no DE4.
    const postedMinor = isAmendment(attributes.kind)
      ? Math.max(1, approvedMinor)
      : previousMinor + approvedMinor
    const chargedMinor = isPosted ? postedMinor : previousMinor
    const ledgerCode = code === '00' && approvedMinor < attributes.requestedMinor ? '10' : code
    const { builder } = this.#options
    const responseCode =
      effect.code === null ? null : builder.convertCode(effect.code ?? ledgerCode, request.mti)

    const atMs = this.#options.clock.nowMs()
    const operation = this.#commitEntry(
      request,
      previous
        ? {
            type: 'repeat',
            id: previous.id,
            transmittedAt: attributes.transmittedAt,
            responseCode,
            atMs,
            chargedMinor,
          }
        : { type: 'request', facts: attributes, responseCode, atMs, chargedMinor },
    )

    const fields = getHostRrnField(operation)
    if (getRrn(request.fields) === undefined) fields[37] ??= operation.rrn
    if (responseCode && isApprovalCode(responseCode)) fields[38] = getApprovalCode(operation)
    if (ledgerCode === '10') fields[4] = formatAmountField(approvedMinor)
    if (responseCode === '002' && isEdition1993(request.mti)) {
      // DE30: the original transaction amount, then the original reconciliation amount, which is unused.
      fields[30] = formatAmountField(attributes.requestedMinor) + formatAmountField(0)
    }
    if (attributes.kind === 'balance' && (responseCode === '00' || responseCode === '000')) {
      fields[54] = formatAvailableBalance(operation)
    }
    if (this.#options.behaviour.cardChecks)
      Object.assign(fields, buildCardCheckFields(request.fields, fields[38] ? operation : undefined))
    return { code: ledgerCode, fields }
  }

  #handleReversal(request: Message, { applied }: FaultEffect): Decision {
    const findTarget = this.#options.behaviour.reverseByStan ? findTargetByStan : findTargetOperation
    const operation = findTarget(this.ledger, request)
    if (operation === undefined) return { code: '25' }
    const replacementMinor = applied
      ? getReplacementMinor(request, operation.requestedMinor)
      : operation.authorizedMinor
    if (!Number.isInteger(replacementMinor) || replacementMinor < 0) return { code: '30' }
    // A copy that arrives after a later increment must not release that increment.
    const partialId = `${request.fields[7]}/${request.fields[11]}/${replacementMinor}`
    const isEffective =
      replacementMinor < operation.authorizedMinor && !operation.partialReversalIds?.includes(partialId)
    this.#commitEntry(request, {
      type: 'reversal',
      id: operation.id,
      atMs: this.#options.clock.nowMs(),
      chargedMinor: isEffective ? replacementMinor : operation.chargedMinor,
      partialId: isEffective && replacementMinor > 0 ? partialId : undefined,
    })
    return { code: '00', fields: getHostRrnField(operation) }
  }

  #handleInquiry(request: Message): Decision {
    const operation = findTargetOperation(this.ledger, request)
    if (operation === undefined) return { code: '25' }
    const reportedMinor = changesOriginal(operation.kind)
      ? operation.chargedMinor
      : operation.outstandingMinor
    const amount = formatAmountField(Math.min(reportedMinor, maxAmountMinor))
    return { code: '00', fields: { ...getHostRrnField(operation), 4: amount } }
  }

  #handleSettlement(request: Message, { applied }: FaultEffect): Decision {
    const entry = parseSettlementRequest(request)
    if (entry === undefined) return { code: '30' }
    if (!applied) return { code: '96' }
    this.#options.file?.append(entry)
    return buildSettlementResult(request, this.businessDays.applySettlement(entry))
  }

  #handleNetworkManagement({ fields }: Message): Decision {
    const isDe3Only = fields[3] !== undefined && fields[70] === undefined
    return { code: this.#options.behaviour.networkByDe3 && !isDe3Only ? '30' : '00' }
  }

  /** Writes the file first, so that a failed write leaves the in-memory ledger unchanged. */
  #commitEntry({ fields }: Message, entry: LedgerEntry): Operation {
    entry.sentAt = Number(fields[7]) || 0
    entry.businessDate = this.businessDays.getDate(entry.atMs)
    this.#options.file?.append(entry)
    return this.#applyEntry(entry)
  }

  #applyEntry(entry: LedgerEntry): Operation {
    const { operations } = this.ledger
    const existing = entry.type === 'request' ? undefined : operations[entry.id]
    const original = entry.type === 'request' ? operations[entry.facts.originalId ?? -1] : existing?.original
    const [previousMinor, previousOriginalMinor] = [
      existing?.outstandingMinor ?? 0,
      original?.outstandingMinor ?? 0,
    ]
    const operation = this.ledger.applyEntry(entry)
    this.businessDays.recordPosting(operation, previousMinor, true, entry)
    if (original) this.businessDays.recordPosting(original, previousOriginalMinor, false, entry)
    return operation
  }
}

const getHostRrnField = ({ hostRrn }: Operation): Fields => (hostRrn === undefined ? {} : { 37: hostRrn })

/** DE54: any account, available balance, currency, sign and amount. */
function formatAvailableBalance({ account: { currency, balanceMinor } }: Operation): string {
  const amount = formatAmountField(Math.min(Math.abs(balanceMinor), maxAmountMinor))
  return `0002${currency}${balanceMinor < 0 ? 'D' : 'C'}${amount}`
}
