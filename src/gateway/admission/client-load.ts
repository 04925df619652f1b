import type { Client } from '../../domain/client.ts'
import { TokenBucket } from '../../runtime/token-bucket.ts'
import type { RequestContext } from '../command.ts'

export type RequestTiming = Pick<RequestContext, 'client' | 'arrivedAtMs' | 'deadlineAtMs'>

export interface QueuedRequest {
  readonly context: RequestTiming
  /** False for a request that sends nothing to an issuer, and so may run after its deadline. */
  readonly isPayment: boolean
  onDequeued(isAdmitted: boolean): void
}

/** One client's payments to one issuer. */
export interface IssuerUsage {
  readonly clientName: string
  inFlightCount: number
  /** Of the last request, whether or not it was admitted. */
  lastRequestAtMs: number
  /** From `lastRequestAtMs` to that request's deadline. */
  timeoutMs: number
}

/** The weight of each new sample in `hostLatencyMs`. */
const latencySmoothing = 1 / 64
/** An overload has ended once nothing is shed for this long. */
const overloadQuietMs = 1000
/** A queue that is kept short cannot show that a longer one would be stable, so an overload is detected again. */
const maxOverloadMs = 10_000

/** What one client has waiting for admission, for the store and for each issuer, on this node. */
export class ClientLoad {
  /** The moving average of the time that an issuer takes to respond to this client's payments. */
  hostLatencyMs = 0
  reservingCount = 0
  readonly usagesByIssuer = new Map<string, IssuerUsage>()
  /** A queue in two stacks, since `Array.shift` takes linear time on a long array. */
  #newerRequests: QueuedRequest[] = []
  #olderRequests: QueuedRequest[] = []
  #overload: { startedAtMs: number; lastShedAtMs: number } | undefined
  #rateLimit: { perSecond: number; bucket: TokenBucket } | undefined

  get queuedCount(): number {
    return this.#newerRequests.length + this.#olderRequests.length
  }

  startOverload(nowMs: number): void {
    this.#overload = { startedAtMs: nowMs, lastShedAtMs: nowMs }
  }

  /** Call for a request that finds a long queue. Returns true if an overload is in progress, so that it is shed. */
  continueOverload(nowMs: number): boolean {
    const overload = this.#overload
    if (overload === undefined) return false
    if (nowMs - overload.lastShedAtMs > overloadQuietMs || nowMs - overload.startedAtMs > maxOverloadMs)
      this.#overload = undefined
    overload.lastShedAtMs = nowMs
    return this.#overload !== undefined
  }

  enqueueRequest(request: QueuedRequest): void {
    this.#newerRequests.push(request)
  }

  peekOldestRequest(): QueuedRequest | undefined {
    return this.#olderRequests.at(-1) ?? this.#newerRequests[0]
  }

  removeOldestRequest(): void {
    if (this.#olderRequests.length === 0) {
      this.#olderRequests = this.#newerRequests.reverse()
      this.#newerRequests = []
    }
    this.#olderRequests.pop()
  }

  recordHostLatency(latencyMs: number): void {
    this.hostLatencyMs += (latencyMs - this.hostLatencyMs) * latencySmoothing
  }

  /** False if the client is over `ratePerSecond`, which is also its largest burst. */
  consumeRateToken({ ratePerSecond: perSecond }: Client, nowMs: number): boolean {
    if (perSecond === null) return true
    if (this.#rateLimit?.perSecond !== perSecond)
      this.#rateLimit = { perSecond, bucket: new TokenBucket({ perSecond, burstCount: perSecond }) }
    const { bucket } = this.#rateLimit
    const hasToken = bucket.refill(nowMs) >= 1
    if (hasToken) bucket.consume(1, nowMs)
    return hasToken
  }
}
