import { isRequestError, type RequestError } from '../domain/errors.ts'
import type { AcquirerContext, PaymentService } from '../gateway/payment-service.ts'
import type { DecodeError } from '../iso/errors.ts'
import type { Message } from '../iso/message.ts'
import { isAdviceMti, isResponse } from '../iso/mti.ts'
import type { PeerSecuritySettings } from '../payment-security/settings.ts'
import type { InboundRequest } from '../profiles/inbound-request.ts'
import type { ListenerProfile } from '../profiles/listener-profile.ts'
import { readResponseIds } from '../profiles/stored-messages.ts'
import type { TerminalRequest } from '../profiles/terminal-settlement.ts'
import { type Logger, withRateLimitByCause } from '../runtime/logger.ts'
import { generateTraceId } from '../runtime/trace-id.ts'

export interface HandlerSettings {
  readonly client: string
  readonly profile: ListenerProfile
  /** Defaults to the client's. */
  readonly deadlineMs?: number | undefined
  readonly acceptsPartial: boolean
  readonly security?: PeerSecuritySettings | undefined
}

/** Submits one listener's messages to the gateway. A response of undefined means that none is sent. */
export class AcquirerMessageHandler {
  readonly #payments: PaymentService
  readonly #settings: HandlerSettings
  readonly #selectLog: ReturnType<typeof withRateLimitByCause>

  constructor(payments: PaymentService, settings: HandlerSettings, log: Logger) {
    this.#payments = payments
    this.#settings = settings
    this.#selectLog = withRateLimitByCause(log, payments.clock)
  }

  handleMessage(message: Message, arrivedAtMs: number): Message | Promise<Message | undefined> {
    const { profile, deadlineMs, acceptsPartial } = this.#settings
    const request = profile.parseRequest(message)
    if ('response' in request) return request.response
    if (isRequestError(request)) return this.#reject(message, request)
    const client = this.#payments.findClient(this.#settings.client)
    if (client === undefined) return this.#reject(message, { error: 'client_suspended' })
    if ('settlement' in request) return this.#handleSettlement(message, request.settlement)

    // An advice reports what has already happened, so it is sent however long it was unread.
    const startMs = isAdviceMti(message.mti) ? this.#payments.clock.monotonicMs() : arrivedAtMs
    const deadlineAtMs = startMs + (deadlineMs ?? client.deadlineMs)
    const context = {
      client,
      channel: 'socket',
      traceId: generateTraceId(),
      arrivedAtMs,
      deadlineAtMs,
      acceptsPartial,
      pinSource: this.#settings.security?.pin,
    } as const
    if (request.messageClass === 'reversal') return this.#handleReversal(context, request)
    const admitting = this.#payments.admission.admitSocketMessage(context, request)
    if (admitting === undefined) return this.#handleRequest(context, request)
    return admitting.then((decision) =>
      decision === 'overloaded' ? this.#rejectShedMessage(message) : this.#handleRequest(decision, request),
    )
  }

  /** A message that lacks a request MTI gets no response, and is counted as `undecodable`. */
  rejectUndecodable({ partial, field, message: problem }: DecodeError): Message | undefined {
    if (!partial || isResponse(partial.mti))
      return void this.#payments.countRejection(this.#settings.client, 'undecodable')
    const { response, code } = this.#settings.profile.buildFormatErrorResponse(partial)
    this.#reportRejection(partial, code, `undecodable ${field}`, problem)
    return response
  }

  /** The admission controller has logged it. */
  #rejectShedMessage(message: Message): Message {
    const { response, code } = this.#settings.profile.buildErrorResponse(message, { error: 'overloaded' })
    this.#payments.countRejection(this.#settings.client, code)
    return response
  }

  async #handleRequest(context: AcquirerContext, request: InboundRequest): Promise<Message | undefined> {
    const submission = await this.#payments.submitAcquirerRequest(context, request)
    if (submission === undefined) return undefined
    if (!isRequestError(submission)) {
      const { operation, response } = submission
      const dialect = this.#payments.findIssuerDialect(operation.issuer)
      return this.#settings.profile.buildResponse(request, operation, { response, dialect })
    }
    // Without a response, an advice stays in its sender's queue.
    if (submission.error === 'store_unavailable' && request.isAdvice) return undefined
    if (submission.error === 'advice_deferred') {
      const { stan } = readResponseIds(request.message)
      const fields = { mti: request.message.mti, stan, precedingId: submission.precedingId }
      return void this.#selectLog('', submission.error).warn(fields, 'advice deferred until its repeat')
    }
    return this.#reject(request.message, submission)
  }

  async #handleSettlement(message: Message, request: TerminalRequest): Promise<Message> {
    const result = await this.#payments.settleTerminal(this.#settings.client, request)
    return isRequestError(result)
      ? this.#reject(message, result)
      : this.#settings.profile.buildSettlementResponse(message, result)
  }

  async #handleReversal(context: AcquirerContext, request: InboundRequest): Promise<Message> {
    const error = await this.#payments.submitAcquirerReversal(context, request)
    return error
      ? this.#reject(request.message, error)
      : this.#settings.profile.buildReversalAcknowledgement(request.message)
  }

  /** A response code cannot give the cause, and a rejected message stores no operation, so the cause is logged. */
  #reject(message: Message, error: RequestError): Message {
    const { response, code } = this.#settings.profile.buildErrorResponse(message, error)
    const { feature, problem, field } = error as Record<string, unknown>
    this.#reportRejection(message, code, [error.error, feature, problem, field].join(), describeError(error))
    return response
  }

  /** `cause` selects the rate limit, so it omits the ids and amounts that `problem` may have. */
  #reportRejection(message: Message, code: string, cause: string, problem: string): void {
    const { stan } = readResponseIds(message)
    this.#payments.countRejection(this.#settings.client, code)
    this.#selectLog(code, cause).warn({ mti: message.mti, stan, problem }, `acquirer answered ${code}`)
  }
}

function describeError(error: RequestError): string {
  if (error.error === 'unencodable') return `the issuer's dialect cannot carry the message: ${error.message}`
  const { error: name, ...parameters } = error
  const details = Object.entries(parameters)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => (key === 'field' ? `DE${value}` : `${key}=${value}`))
  return [name.replaceAll('_', ' '), details.join(', ')].filter(Boolean).join(': ')
}
