import type { Message } from '../iso/message.ts'
import { assertFrameSize, frameMessage } from '../iso/transport/framing.ts'
import type { Clock } from '../runtime/clock.ts'
import { type Logger, withRateLimit } from '../runtime/logger.ts'
import type { Address, Network, TlsOptions } from '../runtime/network.ts'
import type { TruncatedCard } from './card-failures.ts'
import { ConnectionPool } from './connection-pool.ts'
import { EchoLimiter } from './echo-limiter.ts'
import type { LinkSecurity } from './link-security.ts'
import { type LinkStatus, LinkStatusEmitter } from './link-status.ts'
import type { EncodedRequest, LinkOutage, SendOptions, SendOutcome } from './pending-request.ts'
import { RequestMultiplexer, type RequestMultiplexerOptions } from './request-multiplexer.ts'
import type { LinkSettings, MessageId } from './settings.ts'
import { UnmatchedResponses } from './unmatched-responses.ts'

export type { EncodedRequest, MessageId, SendOptions, SendOutcome }

export interface LinkDependencies extends Pick<RequestMultiplexerOptions, 'onLatency'> {
  clock: Clock
  network: Network
  log: Logger
  security?: LinkSecurity | undefined
  /** For a network management request. The link retries if the promise rejects. */
  allocateMessageId(): Promise<MessageId>
  /** Returns undefined to leave `request` to the connection. Otherwise resolves to its response, if any. */
  onHostRequest?(request: Message): Promise<Message | undefined> | undefined
  /** A response, other than network management, that matches no request in flight. `UnmatchedResponses` limits the rate. */
  onUnmatchedResponse(response: Message, bytes: Buffer): void
}

/** A response echoes its request and adds fields, and one over `maxFrameBytes` would close the connection. */
const requestShareOfFrame = 0.75

/** One issuer's link: assembles its pool and its multiplexer, and reports their state. It rejects nothing for load. */
export class HostLink {
  readonly unmatchedResponses: UnmatchedResponses
  readonly #settings: LinkSettings
  readonly #dependencies: LinkDependencies
  readonly #rateLimitedLog: Logger
  readonly #pool: ConnectionPool
  readonly #statusEmitter: LinkStatusEmitter
  readonly #multiplexer: RequestMultiplexer
  #lastError: string | null = null

  constructor(settings: LinkSettings, dependencies: LinkDependencies) {
    const { clock, network, log, allocateMessageId, onUnmatchedResponse } = dependencies
    this.#settings = settings
    this.#dependencies = dependencies
    this.#rateLimitedLog = withRateLimit(log, clock)
    this.#statusEmitter = new LinkStatusEmitter(clock, log)
    const onResumeReading = (): void => this.#pool.resumeReading()
    this.unmatchedResponses = new UnmatchedResponses({
      settings,
      clock,
      onUnmatchedResponse,
      onResumeReading,
    })
    this.#pool = new ConnectionPool({
      settings,
      clock,
      network,
      allocateMessageId,
      security: dependencies.security,
      echoLimiter: new EchoLimiter(settings),
      log: this.#rateLimitedLog,
      onResponse: (response, bytes, connection) =>
        this.#multiplexer.handleResponse(response, bytes, connection),
      onHostRequest: dependencies.onHostRequest,
      onOtherFrame: (kind) => this.unmatchedResponses.recordUnusedFrame(kind),
      isReadingPaused: () => this.unmatchedResponses.isReadingPaused,
      onStateChange: (connection) => {
        this.#multiplexer.handleStateChange(connection)
        this.#emitStatusChange()
      },
      onError: (event, problem) => this.#onError(event, problem),
      onDrain: () => this.#multiplexer.sendQueue.scheduleWrite(),
    })
    this.#multiplexer = new RequestMultiplexer({
      settings,
      clock,
      pool: this.#pool,
      unmatchedResponses: this.unmatchedResponses,
      onLatency: dependencies.onLatency,
      onCircuitChange: () => this.#emitStatusChange(),
      onError: (event, problem) => this.#onError(event, problem),
    })
  }

  start(): void {
    this.#pool.start()
  }

  /** Binds `settings.listen`, if it is set, and resolves to the bound address. Call it after `start`. */
  listen(): Promise<Address | undefined> {
    return this.#pool.listen()
  }

  /** Waits up to 1 s for the requests in flight, and 1 s more for the sign-off. */
  async stop({ signsOff = true } = {}): Promise<void> {
    if (!signsOff) this.#statusEmitter.markUnused()
    await this.#pool.stop(signsOff)
    this.unmatchedResponses.flushQueue()
  }

  /** With `settings.listen`, the certificate that later connections receive. */
  updateTls(tls: TlsOptions | undefined): void {
    this.#pool.updateTls(tls)
  }

  /** Resolves to false if the link is still down after `timeoutMs`. */
  async waitUntilUp(timeoutMs?: number): Promise<boolean> {
    await this.#statusEmitter.waitUntil(() => this.isUp, timeoutMs)
    return this.isUp
  }

  get isUp(): boolean {
    return this.#pool.isUp
  }

  /** The reversals and inquiries in flight. */
  get priorityCount(): number {
    return this.#multiplexer.pendingRequests.priorityCount
  }

  /** In the send queue and in the connections' buffers. */
  get unflushedBytes(): number {
    let { byteCount } = this.#multiplexer.sendQueue
    for (const { framed } of this.#pool.activeConnections) byteCount += framed.unflushedBytes
    return byteCount
  }

  /** Why no MAC can be generated now, if the issuer needs one. */
  findMacOutage(): string | undefined {
    return this.#dependencies.security?.findOutage()
  }

  /** Why a payment with `card` would not be sent now. `send` checks again. */
  findOutage(card: TruncatedCard, nowMs: number): LinkOutage | undefined {
    return this.#multiplexer.findOutage(card, nowMs)
  }

  /** Throws EncodeError, so call it before anything is committed. */
  prepare(message: Message): EncodedRequest {
    const bytes = frameMessage(this.#settings.wire, message)
    assertFrameSize(bytes, Math.floor(this.#settings.maxFrameBytes * requestShareOfFrame))
    return { message, bytes }
  }

  /** Never rejects. */
  send(encoded: EncodedRequest, options: SendOptions): Promise<SendOutcome> {
    return this.#multiplexer.sendRequest(encoded, options)
  }

  getStatus(): LinkStatus {
    const { name, connections } = this.#settings
    const { activeAddress, listenAddress } = this.#pool
    const isWaitingForHost = listenAddress !== undefined && activeAddress === undefined
    return {
      name,
      signedOn: this.#pool.signedOnCount,
      configured: connections,
      address: activeAddress ?? null,
      circuit: this.#multiplexer.circuit.isOpen ? 'open' : 'closed',
      inFlight: this.#multiplexer.pendingRequests.size,
      lastError:
        this.#lastError ?? (isWaitingForHost ? `waiting for the host to connect to ${listenAddress}` : null),
      ...(listenAddress && { listenAddress }),
    }
  }

  /** Calls `listener` when the status's `address` or `circuit` changes. Returns the unsubscribe function. */
  onChange(listener: (status: LinkStatus) => void): () => void {
    return this.#statusEmitter.addListener(listener)
  }

  #onError(event: string, problem: string): void {
    this.#lastError = problem
    this.#rateLimitedLog.warn({ issuer: this.#settings.name, problem }, event)
  }

  #emitStatusChange(): void {
    this.#statusEmitter.emitIfChanged(this.getStatus())
  }
}
