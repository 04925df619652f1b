import assert from 'node:assert'
import { BusinessCalendar } from '../domain/business-day.ts'
import { isAdvice, type Operation } from '../domain/operation.ts'
import type { IssuerResponse } from '../domain/outcome.ts'
import { maxRetryDelayMs, type ReversalPolicy } from '../domain/reversal.ts'
import { decodeResponse } from '../iso/codec/decode-response.ts'
import { VerifiedMessage } from '../iso/derived-messages.ts'
import type { Message } from '../iso/message.ts'
import { type EncodedRequest, HostLink, type LinkDependencies, type SendOutcome } from '../link/host-link.ts'
import type { SendOptions } from '../link/pending-request.ts'
import type { LinkSettings } from '../link/settings.ts'
import { IssuerSecurity } from '../payment-security/issuer-security.ts'
import { KeyRequester } from '../payment-security/key-requester.ts'
import type { InboundPin } from '../payment-security/pin-translator.ts'
import type { SecurityServices } from '../payment-security/services.ts'
import type { PeerSecuritySettings } from '../payment-security/settings.ts'
import type { HostProfile } from '../profiles/host-profile.ts'
import { omitField, pinBlockField } from '../profiles/security-fields.ts'
import { computeBackoffMs } from '../runtime/backoff.ts'
import { type Logger, withRateLimit } from '../runtime/logger.ts'
import { serializeError } from '../runtime/serialize-error.ts'
import type { Span } from '../runtime/tracer.ts'
import { IssuerLoad } from './admission/issuer-load.ts'
import type { RequestContext } from './command.ts'
import { IssuerHealth } from './issuer-health.ts'
import { ReversalBacklog } from './reversals/reversal-backlog.ts'
import { endHostSpan } from './span-attributes.ts'

export interface IssuerSettings {
  readonly link: LinkSettings
  /** Equal for two configurations if one link can serve both, so that a reload keeps its connections. */
  readonly linkSignature?: string
  readonly profile: HostProfile
  readonly security?: PeerSecuritySettings | undefined
  /** The card prefixes that the issuer serves. With none, it serves every card that no other issuer does. */
  readonly bins: readonly string[]
  readonly confirm: ReversalPolicy['confirm']
  /** The local time at which a business day ends. */
  readonly cutover?: string | undefined
  /** How many of the latest sequence numbers partial totals leave out. Only tests set it. */
  readonly recentSeqCount?: number
  /** Follows each approved purchase that was only authorized with a completion advice. */
  readonly completePurchases: boolean
  readonly quietMs: number
  readonly recheckMs: number
  readonly reversalConcurrency: number
  readonly reversalTimeoutMs: number
  readonly maxUnansweredReversals: number
  /** The minimum delay before a reversal is repeated. */
  readonly minRepeatIntervalMs: number
  /** After this many repeats without a usable response, a reversal is repeated hourly. */
  readonly maxRepeats?: number | undefined
}

export interface IssuerDependencies extends LinkDependencies {
  securityServices?: SecurityServices | undefined
}

/** A request whose MAC, and whose PIN block if it has `pin`, are placeholders until it is sent. */
export interface PreparedRequest extends EncodedRequest {
  readonly pin?: InboundPin | undefined
}

export type AnsweredOutcome = Extract<SendOutcome, { kind: 'answered' }>

export const issuerDefaults = {
  bins: [],
  completePurchases: false,
  quietMs: 30_000,
  recheckMs: 3_600_000,
  reversalConcurrency: 64,
  reversalTimeoutMs: 2500,
  maxUnansweredReversals: 5000,
  minRepeatIntervalMs: 0,
} as const satisfies Partial<IssuerSettings>

const reversalBackoff = { firstMs: 1000, maxMs: 60_000 }

/** One configured issuer: its profile, its link and its reversal policy. */
export class Issuer {
  readonly name: string
  readonly settings: IssuerSettings
  readonly profile: HostProfile
  readonly link: HostLink
  /** Written only by the admission controller and by the link's latency reports. */
  readonly load: IssuerLoad
  readonly policy: ReversalPolicy
  readonly reversalBacklog: ReversalBacklog
  readonly health: IssuerHealth
  readonly calendar: BusinessCalendar
  /** Whether a cutover sends the batch's totals to the host. `settle` always does. */
  readonly sendsTotals: boolean
  readonly security: IssuerSecurity | undefined
  readonly keyRequester: KeyRequester | undefined
  readonly #log: Logger

  /** With `previous`, the issuer takes over its link. */
  constructor(settings: IssuerSettings, dependencies: IssuerDependencies, previous?: Issuer) {
    const { confirm, quietMs, recheckMs } = settings
    this.name = settings.link.name
    this.settings = settings
    this.#log = withRateLimit(dependencies.log, dependencies.clock)
    this.profile = settings.profile
    this.calendar = new BusinessCalendar(settings.profile.settlement.timeZone, settings.cutover)
    this.sendsTotals = confirm === 'totals' || settings.cutover !== undefined
    const { securityServices: services } = dependencies
    assert(services || !settings.security, `issuer ${this.name} has mac or pin, but no securityServices`)
    const security =
      previous?.security ??
      (settings.security && services && new IssuerSecurity(settings.security, this.name, services))
    this.security = security
    const onLatency: LinkDependencies['onLatency'] = (latencyMs, nowMs) =>
      this.load.queueDelay.recordResponse(latencyMs, this.load.paymentCount, nowMs)
    this.link = previous?.link ?? new HostLink(settings.link, { ...dependencies, security, onLatency })
    this.load = previous?.load ?? new IssuerLoad(settings.link, this.link)
    this.keyRequester =
      previous?.keyRequester ??
      KeyRequester.create(security, this.link, settings.link, dependencies.allocateMessageId)
    this.reversalBacklog = new ReversalBacklog(settings.maxUnansweredReversals)
    this.health = new IssuerHealth({
      ...dependencies,
      issuerName: this.name,
      link: this.link,
      load: this.load,
      reversalBacklog: this.reversalBacklog,
    })
    const backoffMs = (attemptCount: number): number => {
      if (attemptCount > (settings.maxRepeats ?? Infinity)) return maxRetryDelayMs
      const delayMs = computeBackoffMs(dependencies.clock, Math.max(0, attemptCount - 1), reversalBackoff)
      return Math.max(delayMs, settings.minRepeatIntervalMs)
    }
    this.policy = { confirm, quietMs, recheckMs, backoffMs }
  }

  /** False while the link is down, or no MAC can be generated. */
  get canSend(): boolean {
    return this.link.isUp && this.security?.findOutage() === undefined
  }

  /** Throws EncodeError, so call it before anything is committed. */
  prepareRequest(message: Message, pin?: InboundPin): PreparedRequest {
    if (this.security === undefined) return this.link.prepare(message)
    return { ...this.link.prepare(this.security.addPlaceholders(message, pin)), pin }
  }

  /** Sends the request of an `operation` that is already committed. Never rejects. */
  sendRequest(
    request: PreparedRequest,
    operation: Operation,
    context: RequestContext,
    span?: Span,
  ): Promise<SendOutcome> {
    const { deadlineAtMs, isDisconnected: isCancelled } = context
    return this.#send(request, { deadlineAtMs, paymentCard: operation, isCancelled }, span)
  }

  /** Sends a reversal or an inquiry, which takes priority over requests. */
  sendPriorityMessage(message: Message, deadlineAtMs: number, span?: Span): Promise<SendOutcome> {
    return this.#send(this.prepareRequest(message), { deadlineAtMs }, span)
  }

  /** The response to `request`, with its wire records. */
  parseResponse(outcome: AnsweredOutcome, request: PreparedRequest, operation: Operation): IssuerResponse {
    const { wireRecorder } = this.profile
    const received = this.getReceivedMessage(outcome)
    return Object.assign(this.profile.parseResponse(outcome.response, operation), {
      // A repeat may have replaced the request of an advice by the time that its response is stored.
      record: isAdvice(operation)
        ? undefined
        : wireRecorder.recordResponse(received, request.message, operation),
      getHistoryRecord: () => wireRecorder.recordMessage(received, operation),
    })
  }

  /** The response as the host sent it: with its MAC, and before `transformResponse`. */
  getReceivedMessage({ response, bytes }: AnsweredOutcome): Message {
    if (response instanceof VerifiedMessage && this.profile.transformResponse === undefined)
      return response.source
    const isUnchanged = this.security === undefined && this.profile.transformResponse === undefined
    return isUnchanged ? response : decodeResponse(this.profile.dialect, bytes).message
  }

  async #sendProtected(
    security: IssuerSecurity,
    { message, pin }: PreparedRequest,
    options: SendOptions,
    span: Span | undefined,
  ): Promise<SendOutcome> {
    const securitySpan = span?.startChild('security module')
    const result = await security.protectRequest(message, options.deadlineAtMs, pin)
    securitySpan?.end({}, typeof result === 'string' ? result : undefined)
    if (typeof result === 'string') return { kind: 'notWritten', reason: result }
    const outcome = await this.#sendToHost(this.link.prepare(result), options, span)
    // An echoed PIN block is under the issuer's key.
    return pin && outcome.kind === 'answered'
      ? { ...outcome, response: omitField(outcome.response, pinBlockField) }
      : outcome
  }

  #sendToHost(request: EncodedRequest, options: SendOptions, span: Span | undefined): Promise<SendOutcome> {
    const hostSpan = span?.startChild('host', { isRemoteCall: true })
    const sending = this.link.send(request, options)
    if (hostSpan)
      void sending.then((outcome) => endHostSpan(hostSpan, this.name, request.message.mti, outcome))
    return sending
  }

  #send(request: PreparedRequest, options: SendOptions, span: Span | undefined): Promise<SendOutcome> {
    const sending = this.security
      ? this.#sendProtected(this.security, request, options, span)
      : this.#sendToHost(request, options, span)
    if (this.profile.transformResponse === undefined) return sending
    return sending.then((outcome) =>
      outcome.kind === 'answered'
        ? { ...outcome, response: this.transformResponse(outcome.response) }
        : outcome,
    )
  }

  /** If the profile's module throws, the response loses its fields, which makes it indeterminate. */
  transformResponse(response: Message): Message {
    try {
      return this.profile.transformResponse?.(response) ?? response
    } catch (error) {
      this.#log.error(
        { issuer: this.name, ...serializeError(error) },
        "the profile's transformResponse failed",
      )
      return { mti: response.mti, fields: {} }
    }
  }
}
