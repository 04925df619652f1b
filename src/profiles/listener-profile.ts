import { getResponseCode } from '../api-contract/result-codes.ts'
import type { RequestError } from '../domain/errors.ts'
import { getApprovedMinor, isAdvice, type Operation } from '../domain/operation.ts'
import { convertFields, getPathValue, omitPaths } from '../iso/composite/index.ts'
import type { Dialect } from '../iso/dialect/dialect.ts'
import { EncodeError } from '../iso/errors.ts'
import { type Fields, type Message, replyTo } from '../iso/message.ts'
import { getMessageClass } from '../iso/mti.ts'
import { isApprovedAdviceCode, translateResponseCode } from './editions/response-codes.ts'
import { getEdition, networkCodeFields, omitRedefinedFields } from './editions/translate.ts'
import {
  createFieldError,
  findMacField,
  type InboundRequest,
  parseInboundRequest,
} from './inbound-request.ts'
import { ProfileNetworkManagement } from './network-management.ts'
import { networkRequestNames, type ProfileSettings } from './settings.ts'
import { originalDataFields, rebuildResponseFields } from './stored-messages.ts'
import { compileMessages } from './templates/compile-messages.ts'
import {
  buildTerminalResponse,
  parseTerminalRequest,
  type TerminalRequest,
  type TerminalResult,
} from './terminal-settlement.ts'

/** The 1987 code of each error. Any other error is a broken follow-up rule, which gets 12. */
const codesByError: Partial<Record<RequestError['error'], string>> = {
  not_found: '25',
  original_not_found: '25',
  invalid_field: '30',
  unencodable: '30',
  unsupported: '40',
  client_suspended: '58',
  store_unavailable: '91',
  overloaded: '91',
  key_reused: '94',
}

const transientErrors = new Set<RequestError['error']>([
  'store_unavailable',
  'request_in_flight',
  'increment_pending',
])

/** The issuer's response, whole or as stored, and the dialect that it was decoded with. */
export interface ResponseSource {
  readonly response: Message | undefined
  readonly dialect: Dialect | undefined
}

/** A request that reaches no issuer. */
type LocalRequest = { response: Message } | { settlement: TerminalRequest }

/** Maps one listener's messages to typed requests, and results to its responses. */
export class ListenerProfile {
  /** A response without one of these would mislead. No response makes the acquirer reverse. */
  readonly requiredResponseFields: readonly number[] = [4, 39]
  readonly #settings: ProfileSettings
  readonly #networkManagement: ProfileNetworkManagement
  readonly #hasPackedTrack: boolean
  /** The issuer receives the gateway's own values in these, and the acquirer's are restored in the response. */
  readonly #replacedFields: readonly number[]

  /** Throws ProfileError. */
  constructor(settings: ProfileSettings) {
    this.#settings = settings
    this.#networkManagement = new ProfileNetworkManagement(
      settings,
      compileMessages(settings, networkRequestNames),
    )
    this.#hasPackedTrack = settings.dialect.fields[35]?.characterTable.packed === true
    this.#replacedFields = [7, 11, 32, 37, originalDataFields[settings.edition]]
  }

  /** Returns `{ response }` for a request that the listener responds to itself. */
  parseRequest(received: Message): InboundRequest | RequestError | LocalRequest {
    const { module, edition, dialect, cvvField } = this.#settings
    const message = module?.transformRequest?.(received, { name: 'inbound' }) ?? received
    const { mti, fields } = message
    const messageClass = getMessageClass(mti)
    if (getEdition(mti) !== edition) return { error: 'unsupported', feature: 'mti' }
    if (messageClass !== 'authorization' && messageClass !== 'financial' && messageClass !== 'reversal')
      return this.#respondLocally(message)
    // The nibble D is the packed form of "=", and a host that takes text expects the "=".
    if (this.#hasPackedTrack && fields[35] !== undefined) fields[35] = fields[35].replaceAll('D', '=')
    const request = parseInboundRequest(message, dialect, this.#settings.replacementAmount)
    if ('error' in request) return request
    if (request.stan === undefined) return createFieldError('missing_stan')
    const cvv = cvvField === undefined ? undefined : getPathValue(dialect, fields, cvvField)?.trim()
    // The issuer's profile puts the CVV where its host expects it.
    return cvv
      ? { ...request, cvv, message: { mti, fields: omitPaths(dialect, fields, [cvvField as string]) } }
      : request
  }

  buildReversalAcknowledgement(request: Message): Message {
    return replyTo(request, { 39: this.#settings.edition === 1987 ? '00' : '400' })
  }

  buildSettlementResponse(request: Message, result: TerminalResult): Message {
    return buildTerminalResponse(this.#settings, request, result)
  }

  /** For a message that cannot be decoded. */
  buildFormatErrorResponse(partialRequest: Message): { response: Message; code: string } {
    const code = this.#translateCode('30')
    return { response: replyTo(partialRequest, { 39: code }), code }
  }

  buildErrorResponse(request: Message, { error }: RequestError): { response: Message; code: string } {
    // A system malfunction does not end a reversal, so the acquirer repeats it.
    const isRepeatable = transientErrors.has(error) && getMessageClass(request.mti) === 'reversal'
    const code = this.#translateCode(isRepeatable ? '96' : (codesByError[error] ?? '12'))
    return { response: replyTo(request, { 39: code }), code }
  }

  /** Undefined means that no response is sent. */
  buildResponse(
    { message }: InboundRequest,
    operation: Operation,
    source: ResponseSource,
  ): Message | undefined {
    const ownCode = selectOwnCode(operation)
    if (ownCode === null) return undefined
    const fields =
      ownCode === undefined
        ? this.#convertIssuerFields(operation, source)
        : { 39: this.#translateCode(ownCode) }
    return fields && this.#restoreAcquirerFields(message, fields, operation)
  }

  transformResponse(response: Message): Message {
    return this.#settings.module?.transformResponse?.(response) ?? response
  }

  #respondLocally(request: Message): RequestError | LocalRequest {
    const network = this.#networkManagement
    const macField = findMacField(request.fields)
    if (macField !== undefined) return { error: 'unsupported', feature: 'mac', field: macField }
    const response =
      network.findFixedResponse(request) ??
      (network.classifyRequest(request) && network.buildAcknowledgement(request))
    if (response) return { response }
    const settlement = parseTerminalRequest(request)
    if (settlement === 'invalid') return this.buildFormatErrorResponse(request)
    if (settlement) return { settlement }
    const isNetworkRequest = getMessageClass(request.mti) === 'networkManagement'
    const field = networkCodeFields[this.#settings.edition]
    return isNetworkRequest
      ? { error: 'unsupported', feature: 'network_request', field }
      : { error: 'unsupported', feature: 'mti' }
  }

  #translateCode(code: string, fallback?: string): string {
    return translateResponseCode(code, this.#settings.edition, fallback)
  }

  #convertIssuerFields(operation: Operation, { response, dialect }: ResponseSource): Fields | undefined {
    const { result } = operation
    let fields = response?.fields ?? (result && rebuildResponseFields(result))
    if (!fields) return undefined
    if (getEdition(operation.mti) !== this.#settings.edition)
      fields = { ...omitRedefinedFields(fields), 39: this.#translateIssuerCode(operation, fields[39] ?? '') }
    else if (fields[39] === undefined && result?.code) fields = { ...fields, 39: result.code }
    return dialect ? convertResponseFields(dialect, this.#settings.dialect, fields) : fields
  }

  /** The stored result decides, since the issuer's profile may classify a code differently from the standard. */
  #translateIssuerCode(operation: Operation, code: string): string {
    const { result, kind, amountMinor } = operation
    if (result?.status === 'APROBADA' || result?.cause === 'advice_declined') {
      const isPartial =
        result.status === 'APROBADA' && kind !== 'CONSULTA' && getApprovedMinor(operation) < amountMinor
      return this.#translateCode(isPartial ? '10' : '00')
    }
    const fallback = result === null ? '96' : '05'
    const translated = this.#translateCode(code, fallback)
    return isApprovedAdviceCode(translated) ? this.#translateCode(fallback) : translated
  }

  #restoreAcquirerFields(request: Message, responseFields: Fields, { rrn }: Operation): Message {
    const response = replyTo(request, responseFields)
    const { fields } = response
    for (const number of this.#replacedFields) {
      const value = request.fields[number]
      if (value !== undefined) fields[number] = value
      else if (fields[number] !== undefined) delete fields[number]
    }
    // An acquirer that sent no DE37 gets the gateway's, to name the operation later.
    fields[37] ??= rrn
    // A follow-up is sent with its original's merchant id.
    if (request.fields[42] !== undefined) fields[42] = request.fields[42]
    // A host that packs its track returns the separator as D.
    if (fields[35] !== undefined) fields[35] = request.fields[35] ?? fields[35]
    return response
  }
}

/** The gateway's own 1987 code for `operation`: undefined to relay the issuer's response, or null to send none. */
function selectOwnCode(operation: Operation): string | undefined | null {
  const { result } = operation
  if (result === null) return undefined
  const isReversed = operation.reversal !== null || result.cause === 'cancelled'
  if (isAdvice(operation)) {
    if (isReversed) return '12'
    // Any response would make the acquirer discard an advice that the issuer has not received.
    if (result.status === 'NO_ENVIADA') return null
  }
  if (result.status === 'INDETERMINADA') {
    const code = translateResponseCode(result.code ?? '91', 1987)
    return code === '94' || code === '96' ? code : '91'
  }
  if (result.status === 'APROBADA' && isReversed) return '12'
  if (result.responseMti === null) return result.cause === 'cancelled' ? '91' : getResponseCode(result)
  return undefined
}

/** An approval must reach the acquirer, so a field whose subfields do not fit the listener's dialect is omitted. */
function convertResponseFields(from: Dialect, to: Dialect, fields: Fields): Fields {
  try {
    return convertFields(from, to, fields)
  } catch (error) {
    if (!(error instanceof EncodeError) || error.field === undefined || !(error.field in fields)) throw error
    return convertResponseFields(from, to, omitPaths(from, fields, [String(error.field)]))
  }
}
