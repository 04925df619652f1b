import type { DecodeError } from '../iso/errors.ts'
import type { Message } from '../iso/message.ts'
import { isResponse } from '../iso/mti.ts'
import type { FramedConnection, SendResponse } from '../iso/transport/framed-connection.ts'
import { type Framing, frameBytes } from '../iso/transport/framing.ts'
import type { Clock } from '../runtime/clock.ts'
import { parseOriginalReference } from './editions.ts'
import type { FaultInjector, MatchedFault } from './faults.ts'
import { formatTraceLine } from './format-message.ts'
import type { FaultEffect, Issuer } from './issuer.ts'
import { getRrn } from './matching.ts'
import type { MessageBuilder } from './message-builder.ts'
import { LoggedMessage, type MessageLog } from './message-log.ts'
import { isResponseCode } from './response-codes.ts'

export type ScriptResult = Message | 'silence' | 'drop' | undefined

/**
 * Receives each request before fault injection and the ledger. `answer()` posts the request and returns the
 * ledger's response. Returning undefined sends that response or, if `answer` was not called, resumes normal handling.
 */
export type Script = (request: Message, answer: () => Message) => ScriptResult | Promise<ScriptResult>

export interface MessageHandlerOptions {
  clock: Clock
  framing: Framing
  issuer: Issuer
  builder: MessageBuilder
  messageLog: MessageLog
  getFaultInjector(): FaultInjector
  trace: ((line: string) => void) | undefined
  onScriptError(error: unknown): void
}

/** A request, its log entry and the connection that it arrived on. */
interface RequestContext {
  request: Message
  loggedMessage: LoggedMessage
  sendResponse: SendResponse
  connection: FramedConnection
}

/** Long enough that the inquiry after the reversal also finds no record. */
const postReversalDelayMs = 250
const maxOvertakenDelayMs = 60_000
const undecodableBytes = Buffer.from('\xff\xfe not ISO 8583', 'latin1')

/** Passes each request through the script, fault injection and the ledger, and sends the response. */
export class MessageHandler {
  script: Script | undefined
  /** The ledger declines these with 55. */
  readonly requestsWithWrongPin = new WeakSet<Message>()
  readonly #options: MessageHandlerOptions
  /** One cancel function per pending timer. */
  readonly #timerCancellations = new Set<() => void>()
  /** Callbacks that schedule the posting of an overtaken request, keyed by its STAN and by its RRN. */
  readonly #overtakenRequests = new Map<number | string | undefined, () => void>()

  constructor(options: MessageHandlerOptions) {
    this.#options = options
  }

  handleMessage(request: Message, sendResponse: SendResponse, connection: FramedConnection): unknown {
    const context = { request, loggedMessage: this.#logRequest(request, null), sendResponse, connection }
    if (isResponse(request.mti)) return undefined
    return this.script ? this.#runScript(this.script, context) : this.#handleWithFaults(context)
  }

  /** Logs `request` and sends `response`, without the script, the faults or the ledger. */
  respondDirectly(
    request: Message,
    response: Message,
    sendResponse: SendResponse,
    connection: FramedConnection,
  ): void {
    this.#sendResponse(
      { request, loggedMessage: this.#logRequest(request, null), sendResponse, connection },
      response,
    )
  }

  /** Logs only the MTI, because fields decoded at a wrong offset can contain part of a PAN. */
  handleUndecodable({ partial }: DecodeError, decodeErrorMessage: string, sendResponse: SendResponse): void {
    const { clock, builder, trace } = this.#options
    const loggedMessage = this.#logRequest({ mti: partial?.mti ?? '????', fields: {} }, decodeErrorMessage)
    if (partial?.fields[11] === undefined || isResponse(partial.mti)) return
    const response = builder.buildResponse(partial, '30')
    sendResponse(response)
    const loggedResponse = { mti: response.mti, fields: { 39: builder.convertCode('30', partial.mti) } }
    loggedMessage.recordResponse(loggedResponse)
    trace?.(formatTraceLine(clock.nowMs(), 'out', loggedResponse))
  }

  /** Discards every delayed response and overtaken request. */
  cancelTimers(): void {
    for (const cancel of this.#timerCancellations) cancel()
    this.#overtakenRequests.clear()
  }

  #logRequest(request: Message, decodeErrorMessage: string | null): LoggedMessage {
    const { clock, messageLog, trace } = this.#options
    const loggedMessage = new LoggedMessage(clock.nowMs(), request, decodeErrorMessage)
    messageLog.add(loggedMessage)
    trace?.(formatTraceLine(clock.nowMs(), 'in', request, decodeErrorMessage))
    return loggedMessage
  }

  async #runScript(script: Script, context: RequestContext): Promise<unknown> {
    const { request } = context
    let ledgerResponse: Message | undefined
    try {
      const scriptResult =
        (await script(request, () => (ledgerResponse ??= this.#processRequest(request)))) ?? ledgerResponse
      if (scriptResult === undefined) return this.#handleWithFaults(context)
      if (typeof scriptResult === 'object') return this.#sendResponse(context, scriptResult)
      context.loggedMessage.fault = scriptResult
      return this.#deliverResponse(context, this.#options.builder.buildResponse(request, '96'))
    } catch (error) {
      this.#options.onScriptError(error)
      return this.#sendResponse(context, this.#options.builder.buildResponse(request, '96'))
    }
  }

  #handleWithFaults(context: RequestContext): unknown {
    const { request } = context
    const matchedFault = this.#options.getFaultInjector().matchFault(request)
    if (matchedFault === undefined) return this.#sendResponse(context, this.#processRequest(request))
    context.loggedMessage.fault = matchedFault.fault
    if (matchedFault.fault === 'overtaken') return this.#deferUntilReversal(context, matchedFault)
    const response = this.#processRequest(request, getFaultEffect(matchedFault))
    if (matchedFault.fault === 'duplicate-answer') this.#sendResponse(context, response)
    if (matchedFault.delayMs === undefined) return this.#deliverResponse(context, response)
    return this.#startTimer(matchedFault.delayMs, () => this.#deliverResponse(context, response)).done
  }

  #processRequest(request: Message, effect?: FaultEffect): Message {
    const response = this.#options.issuer.handleRequest(
      request,
      this.requestsWithWrongPin.has(request) ? { code: '55', applied: false } : effect,
    )
    if (this.#overtakenRequests.size > 0 && request.mti[1] === '4') {
      const { fields } = request
      this.#overtakenRequests.get(
        parseOriginalReference(request)?.stan ?? getRrn(fields) ?? Number(fields[11]),
      )?.()
    }
    return response
  }

  #deferUntilReversal(context: RequestContext, { delayMs }: MatchedFault): Promise<void> {
    const { request } = context
    const keys = [Number(request.fields[11]), getRrn(request.fields)]
    const unregister = (): void => {
      for (const key of keys) this.#overtakenRequests.delete(key)
    }
    const timer = this.#startTimer(delayMs ?? maxOvertakenDelayMs, () => {
      unregister()
      this.#sendResponse(context, this.#processRequest(request))
    })
    const scheduleAfterReversal = (): void => {
      unregister()
      timer.restart(postReversalDelayMs)
    }
    if (delayMs === undefined) for (const key of keys) this.#overtakenRequests.set(key, scheduleAfterReversal)
    return timer.done
  }

  #deliverResponse(context: RequestContext, response: Message): void {
    const { request, loggedMessage, connection } = context
    const { clock, framing, trace } = this.#options
    if (!suppressesResponse(loggedMessage.fault)) {
      this.#sendResponse(context, response)
      return
    }
    const placeholder = { mti: 'none', fields: { 11: request.fields[11] ?? '' } }
    trace?.(formatTraceLine(clock.nowMs(), 'out', placeholder, `fault ${loggedMessage.fault}`))
    if (loggedMessage.fault === 'garbage') connection.write(frameBytes(framing, undecodableBytes))
    if (loggedMessage.fault === 'drop') {
      connection.flush()
      connection.destroy()
    }
  }

  #sendResponse({ loggedMessage, sendResponse }: RequestContext, response: Message): void {
    const { clock, trace } = this.#options
    sendResponse(response)
    loggedMessage.recordResponse(response)
    trace?.(
      formatTraceLine(clock.nowMs(), 'out', response, loggedMessage.fault && `fault ${loggedMessage.fault}`),
    )
  }

  /** While `done` is pending, the connection stays open for a client that has half-closed it. */
  #startTimer(
    delayMs: number,
    callback: () => void,
  ): { done: Promise<void>; restart(delayMs: number): void } {
    const { clock } = this.#options
    const { promise, resolve, reject } = Promise.withResolvers<void>()
    const onTimeout = (): void => {
      this.#timerCancellations.delete(cancel)
      Promise.try(callback).then(resolve, reject)
    }
    const cancel = (): void => {
      this.#timerCancellations.delete(cancel)
      timer.cancel()
      resolve()
    }
    let timer = clock.setTimeout(delayMs, onTimeout)
    this.#timerCancellations.add(cancel)
    const restart = (newDelayMs: number): void => {
      timer.cancel()
      timer = clock.setTimeout(newDelayMs, onTimeout)
    }
    return { done: promise, restart }
  }
}

const suppressesResponse = (fault: string | null): boolean =>
  fault === 'silence' || fault === 'drop' || fault === 'garbage' || fault === 'lost-reversal'

function getFaultEffect({ fault, applied }: MatchedFault): FaultEffect | undefined {
  if (isResponseCode(fault)) return { code: fault, applied }
  if (suppressesResponse(fault)) return { code: null, applied }
  if (fault === 'lying-reversal') return { code: '00', applied: false }
  return fault === 'partial' ? { applied: true, isPartial: true } : undefined
}
