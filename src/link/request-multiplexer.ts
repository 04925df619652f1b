import type { Message } from '../iso/message.ts'
import { getMessageClass } from '../iso/mti.ts'
import type { Clock } from '../runtime/clock.ts'
import type { TruncatedCard } from './card-failures.ts'
import { CircuitBreaker } from './circuit-breaker.ts'
import type { ConnectionPool } from './connection-pool.ts'
import type { HostConnection } from './host-connection.ts'
import type {
  EncodedRequest,
  LinkOutage,
  PendingRequest,
  SendOptions,
  SendOutcome,
} from './pending-request.ts'
import { PendingRequestTable } from './pending-request-table.ts'
import { SendQueue } from './send-queue.ts'
import type { LinkSettings } from './settings.ts'
import type { UnmatchedResponses } from './unmatched-responses.ts'

export interface RequestMultiplexerOptions {
  settings: LinkSettings
  clock: Clock
  pool: ConnectionPool
  unmatchedResponses: UnmatchedResponses
  /** For each response to a request of this link. `late` means that the request had timed out. */
  onLatency?: ((latencyMs: number | 'late', nowMs: number) => void) | undefined
  onCircuitChange(): void
  onError(event: string, problem: string): void
}

/** Takes each request on a pool's connections to its `SendOutcome`: a response, a timeout or a disconnection. */
export class RequestMultiplexer {
  readonly pendingRequests: PendingRequestTable
  readonly sendQueue: SendQueue
  readonly circuit: CircuitBreaker
  readonly #options: RequestMultiplexerOptions

  constructor(options: RequestMultiplexerOptions) {
    const { settings, clock, pool } = options
    this.#options = options
    this.pendingRequests = new PendingRequestTable(settings)
    this.circuit = new CircuitBreaker(settings.circuitDeadlines)
    this.sendQueue = new SendQueue({
      clock,
      selectConnection: () => pool.selectConnection(),
      onWrite: (request) => {
        request.responseCountAtWrite = this.circuit.responseCount
      },
      onExpired: (request) => this.#expireRequest(request),
    })
  }

  findOutage(paymentCard: TruncatedCard | undefined, nowMs: number): LinkOutage | undefined {
    if (!this.#options.pool.isUp) return 'down'
    return paymentCard && this.circuit.rejectsPayment(paymentCard, nowMs) ? 'circuit_open' : undefined
  }

  sendRequest(
    encoded: EncodedRequest,
    { deadlineAtMs, paymentCard, isCancelled }: SendOptions,
  ): Promise<SendOutcome> {
    const { clock } = this.#options
    const sentAtMs = clock.monotonicMs()
    const outage = this.findOutage(paymentCard, sentAtMs)
    if (outage) return Promise.resolve({ kind: 'notWritten', reason: outage })
    if (deadlineAtMs <= sentAtMs) return Promise.resolve({ kind: 'notWritten', reason: 'deadline' })
    if (this.pendingRequests.hasConflict(encoded.message, paymentCard !== undefined))
      return Promise.resolve({ kind: 'notWritten', reason: 'stan_in_flight' })
    return new Promise((resolve) => {
      const request: PendingRequest = {
        encoded,
        sentAtMs,
        deadlineAtMs,
        paymentCard,
        isCancelled,
        resolve,
        timer: clock.setTimeout(deadlineAtMs - sentAtMs, () => this.#expireRequest(request)),
        connection: undefined,
        responseCountAtWrite: 0,
      }
      if (paymentCard) this.circuit.recordSend(paymentCard, sentAtMs)
      this.pendingRequests.add(request)
      this.sendQueue.add(request)
    })
  }

  handleResponse(response: Message, bytes: Buffer, connection: HostConnection): void {
    const { clock, pool, unmatchedResponses, onLatency, onCircuitChange, onError } = this.#options
    const isNetworkResponse = getMessageClass(response.mti) === 'networkManagement'
    if (isNetworkResponse && pool.routeNetworkResponse(response, connection)) return
    const nowMs = clock.monotonicMs()
    const request = this.pendingRequests.findByResponse(response)
    if (request) {
      onLatency?.(nowMs - request.sentAtMs, nowMs)
      this.#completeRequest(request, { kind: 'answered', response, bytes })
      if (!request.paymentCard) return
      const wasOpen = this.circuit.isOpen
      this.circuit.recordResponse()
      if (wasOpen) onCircuitChange()
    } else if (isNetworkResponse) unmatchedResponses.recordUnusedFrame('decoded')
    else {
      const mismatch = this.pendingRequests.explainMismatch(response)
      if (mismatch) onError('unmatched response from the issuer', mismatch)
      const isLate = unmatchedResponses.handleResponse(response, bytes)
      if (isLate) onLatency?.('late', nowMs)
    }
  }

  handleStateChange(connection: HostConnection): void {
    for (const request of this.pendingRequests.values()) {
      if (request.connection === connection && connection.state === 'closed') {
        this.#completeRequest(request, { kind: 'unknown', reason: 'disconnected' })
      } else if (!request.connection && !this.#options.pool.isUp)
        this.#completeRequest(request, { kind: 'notWritten', reason: 'down' })
    }
    this.sendQueue.scheduleWrite()
  }

  #completeRequest(request: PendingRequest, outcome: SendOutcome): void {
    request.timer.cancel()
    this.pendingRequests.remove(request)
    if (outcome.kind === 'unknown')
      this.#options.unmatchedResponses.expectLateResponse(request.encoded.message)
    request.resolve(outcome)
    if (request.connection) request.connection.releaseRequest()
    else this.sendQueue.remove(request)
  }

  #expireRequest(request: PendingRequest): void {
    const { settings, clock, pool, onCircuitChange, onError } = this.#options
    if (!request.connection) {
      this.#completeRequest(request, { kind: 'notWritten', reason: 'deadline' })
      return
    }
    this.#completeRequest(request, { kind: 'unknown', reason: 'timeout' })
    request.connection.recordTimeout(request.sentAtMs)
    if (!request.paymentCard) return
    const wasOpen = this.circuit.isOpen
    this.circuit.recordTimeout(request.paymentCard, request.responseCountAtWrite, clock.monotonicMs())
    if (wasOpen || !this.circuit.isOpen) return
    onError('issuer circuit open', `${settings.circuitDeadlines} consecutive payments timed out`)
    for (const connection of pool.activeConnections) connection.sendEcho()
    onCircuitChange()
  }
}
