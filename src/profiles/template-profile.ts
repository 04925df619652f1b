import type { Card } from '../domain/card.ts'
import type { Kind, MessageId, Operation, StoredFields } from '../domain/operation.ts'
import type { IssuerResponse } from '../domain/outcome.ts'
import { type ClassifiedReversalResponse, requireReversal } from '../domain/reversal.ts'
import { encode } from '../iso/codec/encode.ts'
import { convertFields, omitPaths } from '../iso/composite/index.ts'
import type { Dialect } from '../iso/dialect/dialect.ts'
import { EncodeError } from '../iso/errors.ts'
import type { Fields, Message } from '../iso/message.ts'
import { asRepeat, withoutRepeat } from '../iso/mti.ts'
import { translateRequest } from './editions/translate.ts'
import type { HostProfile, LedgerBalance, RequestInput, ReversalOptions } from './host-profile.ts'
import type { InboundRequest } from './inbound-request.ts'
import { parseTransmissionTime } from './local-time.ts'
import { ProfileNetworkManagement } from './network-management.ts'
import { PaymentDataValidator } from './payment-data-validator.ts'
import { ResponseParser } from './response-parser.ts'
import { assignsRrn, type MessageName, type ProfileSettings, type RequestName } from './settings.ts'
import { SettlementMessages } from './settlement-messages.ts'
import { columnFields, getColumnValue, originalDataFields, selectValuesToStore } from './stored-messages.ts'
import { type CompiledMessages, compileMessages, isOverlapping } from './templates/compile-messages.ts'
import { WireRecorder } from './wire-record.ts'

const requestNamesByKind: Record<Kind, RequestName> = {
  COMPRA: 'purchase',
  PREAUTORIZACION: 'preAuthorization',
  CAPTURA: 'capture',
  DEVOLUCION: 'refund',
  ANULACION: 'void',
  AJUSTE: 'void',
  INCREMENTO: 'increment',
  VERIFICACION: 'verification',
  CONSULTA: 'other',
  OTRA: 'other',
  REVERSO: 'other',
}

const partialReversalPlaceholders = ['reversal.replacementAmount', 'reversal.previousAmount']

interface BuildOptions extends ReversalOptions {
  /** Throw EncodeError, rather than omit a field that cannot be encoded. */
  readonly isStrict?: boolean
}

function createWireRecorder(dialect: Dialect, { maskedPaths, templates }: CompiledMessages): WireRecorder {
  // An address is erased with its card, and a wire record is not.
  const addressPaths = Object.values(templates).flatMap((template) =>
    template.findPaths(['address.street', 'address.postalCode']),
  )
  const paths = [...maskedPaths, ...addressPaths]
  return new WireRecorder(dialect, (path) => paths.some((maskedPath) => isOverlapping(path, maskedPath)))
}

/** A host profile that is defined by data: message templates and response code lists. */
export class TemplateProfile implements HostProfile {
  readonly settings: ProfileSettings
  readonly dialect: Dialect
  readonly assignsRrn: boolean
  /** `buildSampleMessages` clears it if the dialect cannot encode the remainder. */
  supportsPartialReversals: boolean
  readonly supportsMultipleCaptures: boolean
  readonly transformResponse: ((response: Message) => Message) | undefined
  readonly networkManagement: ProfileNetworkManagement
  readonly settlement: SettlementMessages
  readonly messages: CompiledMessages
  readonly wireRecorder: WireRecorder
  readonly #responses: ResponseParser
  readonly #validators = new Map<RequestName, PaymentDataValidator>()
  readonly #storedRequestPaths: readonly string[]

  /** Throws ProfileError. */
  constructor(settings: ProfileSettings) {
    this.settings = settings
    this.dialect = settings.dialect
    this.assignsRrn = assignsRrn(settings)
    this.transformResponse = settings.module?.transformResponse
    this.messages = compileMessages(settings)
    this.supportsPartialReversals =
      this.messages.templates.reversal.findPaths(partialReversalPlaceholders).length > 0
    this.supportsMultipleCaptures = this.messages.templates.capture.findPaths(['isFinalCapture']).length > 0
    this.networkManagement = new ProfileNetworkManagement(settings, this.messages)
    this.wireRecorder = createWireRecorder(this.dialect, this.messages)
    this.#responses = new ResponseParser(settings, this.messages)
    this.settlement = new SettlementMessages(
      settings,
      this.messages.templates.settlement,
      this.#responses,
      this.networkManagement,
    )
    this.#storedRequestPaths = this.messages.storedPaths.request.filter(
      (path) => !columnFields.includes(Number(path)),
    )
  }

  buildRequest({ operation, client, details, card, original, nowMs }: RequestInput): Message {
    const { messages, acquirerId, edition } = this.settings
    const name = requestNamesByKind[operation.kind]
    const { mti, fields } = details.inbound
      ? this.#convertForwarded(details.inbound, nowMs)
      : { mti: messages[name].mti?.value ?? '', fields: { ...details.privateFields } }
    // A host would decline an unlinked refund whose original it cannot find. The operation's history notes the removal.
    if (name === 'refund' && original === undefined) delete fields[originalDataFields[edition]]
    const timeZone = client.timeZone ?? this.settings.timeZone
    const { amountMinor } = operation
    const context = {
      mti,
      messageId: operation,
      nowMs,
      timeZone,
      acquirerId,
      amountMinor,
      operation,
      original,
      card,
      client,
      details,
    }
    if (original === undefined && (operation.paymentData || details.cryptogram))
      this.#getValidator(name).assertCarried(fields, context)
    return this.#transform({ mti, fields: this.messages.templates[name].fillFields(fields, context) }, name)
  }

  buildReversal(operation: Operation, card: Card | undefined, options?: BuildOptions): Message {
    const { messageId, stepAttemptCount } = requireReversal(operation)
    const message = this.#buildStoredMessage('reversal', operation, card, messageId ?? operation, options)
    return stepAttemptCount > 1 ? { ...message, mti: asRepeat(message.mti) } : message
  }

  buildInquiry(
    operation: Operation,
    card: Card | undefined,
    messageId: MessageId,
    options?: BuildOptions,
  ): Message {
    return this.#buildStoredMessage('inquiry', operation, card, messageId, options)
  }

  selectStoredFields({ fields }: Message, operation: Operation): StoredFields {
    const stored = selectValuesToStore(this.dialect, fields, this.#storedRequestPaths, operation)
    for (const number of columnFields) {
      const value = fields[number]
      if (value !== undefined && value !== getColumnValue(operation, number)) stored[number] = value
    }
    return stored
  }

  omitCvv(fields: Fields): Fields {
    return omitPaths(this.dialect, fields, this.messages.cvvPaths)
  }

  parseResponse(response: Message, operation: Operation): IssuerResponse {
    return this.#responses.parseResponse(response, operation)
  }

  parseReversalResponse(response: Message): ClassifiedReversalResponse {
    return this.#responses.parseReversalResponse(response)
  }

  parseInquiryResponse(response: Message): LedgerBalance {
    return this.#responses.parseInquiryResponse(response)
  }

  hasUnlistedDecline({ result }: Operation): boolean {
    const isDeclined = result?.cause === 'declined' || result?.cause === 'advice_declined'
    return isDeclined && !this.#responses.isListedCode(result.code ?? '')
  }

  #getValidator(name: RequestName): PaymentDataValidator {
    return this.#validators.getOrInsertComputed(
      name,
      () =>
        new PaymentDataValidator(this.dialect, this.settings.messages[name], this.messages.templates[name]),
    )
  }

  /** A copy of the caller's message in this host's edition, field widths and subfield layouts. */
  #convertForwarded({ message, dialect }: InboundRequest, nowMs: number): Message {
    const { mti, fields } = translateRequest(message, this.settings.edition, nowMs)
    const converted = dialect ? convertFields(dialect, this.dialect, fields) : fields
    return { mti: withoutRepeat(mti), fields: { ...converted } }
  }

  /** A reversal must be sent, so a stored value that does not fit its field is omitted. */
  #buildStoredMessage(
    name: 'reversal' | 'inquiry',
    operation: Operation,
    card: Card | undefined,
    messageId: MessageId,
    options?: BuildOptions,
  ): Message {
    const { messages, timeZone, acquirerId, partialApprovalReversal } = this.settings
    const mti = messages[name].mti?.value ?? ''
    const original = options?.original ?? operation
    const approvedMinor = original.result?.approvedMinor || Number(original.responseValues?.[4])
    // The totals of an increment are those of its hold.
    const incrementedMinor = original.kind === 'INCREMENTO' ? 0 : (original.totals?.incrementedMinor ?? 0)
    const amountMinor =
      ((partialApprovalReversal === 'approved' && approvedMinor) || original.amountMinor) + incrementedMinor
    const { remainderMinor } = operation
    const replacementMinor =
      remainderMinor !== null && this.settings.replacementAmount === 'released'
        ? amountMinor - remainderMinor
        : remainderMinor
    // Local times follow the transmission time, so that a repeat is unchanged.
    const nowMs = parseTransmissionTime(
      messageId.transmissionTime,
      operation.dueAtMs ?? operation.createdAtMs,
    )
    const context = {
      mti,
      messageId,
      nowMs,
      timeZone,
      acquirerId,
      amountMinor,
      operation,
      original,
      replacementMinor,
      card,
    }
    const template = this.messages.templates[name]
    const skippedPaths = new Set<string>()
    for (;;) {
      try {
        const message = { mti, fields: template.fillFields({}, context, skippedPaths) }
        encode(this.dialect, message)
        return this.#transform(message, name)
      } catch (error) {
        const path = error instanceof EncodeError ? error.path : undefined
        if (options?.isStrict || path === undefined || skippedPaths.has(path)) throw error
        // Without its remainder, a partial reversal would reverse the whole amount.
        if (template.findPaths(partialReversalPlaceholders).includes(path)) throw error
        skippedPaths.add(path)
      }
    }
  }

  #transform(message: Message, name: MessageName): Message {
    return this.settings.module?.transformRequest?.(message, { name }) ?? message
  }
}
