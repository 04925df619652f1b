import type { Clock } from '../runtime/clock.ts'
import type { HostConnection } from './host-connection.ts'
import type { PendingRequest } from './pending-request.ts'

interface SendQueueOptions {
  clock: Clock
  selectConnection(): HostConnection | undefined
  onWrite(request: PendingRequest): void
  /** `request` is past its deadline or cancelled. The callback must remove it from the queue. */
  onExpired(request: PendingRequest): void
}

/** Requests wait here, not in a socket's buffer, so that reversals can go first and expired requests stay unsent. */
export class SendQueue {
  byteCount = 0
  readonly #options: SendQueueOptions
  #highPriority = new Set<PendingRequest>()
  #normalPriority = new Set<PendingRequest>()
  #isScheduled = false

  constructor(options: SendQueueOptions) {
    this.#options = options
  }

  add(request: PendingRequest): void {
    this.#selectQueue(request).add(request)
    this.byteCount += request.encoded.bytes.length
    this.scheduleWrite()
  }

  remove(request: PendingRequest): void {
    this.#selectQueue(request).delete(request)
    this.byteCount -= request.encoded.bytes.length
  }

  scheduleWrite(): void {
    if (this.#isScheduled || this.byteCount === 0) return
    this.#isScheduled = true
    this.#options.clock.setImmediate(() => {
      this.#isScheduled = false
      this.#writeRequests()
    })
  }

  /** One event loop iteration's requests go to one connection in one write, and to the next only under backpressure. */
  #writeRequests(): void {
    while (this.byteCount > 0) {
      const connection = this.#options.selectConnection()
      if (!connection) return
      const nowMs = this.#options.clock.monotonicMs()
      this.#writeQueue(connection, this.#highPriority, nowMs)
      this.#writeQueue(connection, this.#normalPriority, nowMs)
      connection.framed.flush()
    }
    // New sets, for the reason given in PendingRequestTable.
    this.#highPriority = new Set()
    this.#normalPriority = new Set()
  }

  #writeQueue(connection: HostConnection, queue: Set<PendingRequest>, nowMs: number): void {
    for (const request of queue) {
      if (connection.framed.hasBackpressure) return
      if (nowMs >= request.deadlineAtMs || request.isCancelled?.()) {
        this.#options.onExpired(request)
        continue
      }
      this.remove(request)
      request.connection = connection
      this.#options.onWrite(request)
      connection.writeRequest(request.encoded.bytes)
    }
  }

  #selectQueue({ paymentCard }: PendingRequest): Set<PendingRequest> {
    return paymentCard ? this.#normalPriority : this.#highPriority
  }
}
