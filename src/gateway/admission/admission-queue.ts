import type { Clock } from '../../runtime/clock.ts'
import type { ClientLoad, QueuedRequest, RequestTiming } from './client-load.ts'

/** Requests admitted from a long queue in one event loop iteration. More would survive garbage collections. */
const batchSize = { min: 16, max: 64 }
/** A queue of up to this many batches is admitted at once, and runs each step together, which suits the CPU caches. */
const shortQueueBatchCount = 4
/** A payment takes several iterations, so the batch shrinks while an iteration takes longer than this. */
const targetIterationMs = 50
/** Admitted requests that may wait for the store. Any further queue forms here, where it is fair and can be shed. */
const maxReservingCount = 1000
const storePollMs = 1
/** A request that was unread for over `unreadMs` may have come from a long accept queue. */
const acceptBacklog = { unreadMs: 100, batchDelayMs: 5 }
/** The fraction of its spare time that a request may wait, by the state of the queue. */
const waitFractions = { uncontended: 0.9, contended: 0.5, standing: 0.2 }
/** The spare time is at least this fraction of the deadline, however slow the issuer is. */
const minSpareFraction = 0.2
/** A queue that stays this long for this time is no burst. Shedding sooner frees its callers' connections. */
const standingQueue = { requestCount: 4096, durationMs: 1000 }
const contendedAfterShedMs = 1000
/** A client's queue in a sustained overload. In a longer one, requests would survive two garbage collections. */
const overloadQueueCount = 48

/** Admits requests at the rate that the process sustains, from each client in turn, and sheds those that wait too long. */
export class AdmissionQueue {
  readonly #clock: Clock
  /** The clients with queued requests, in round-robin order. */
  readonly #waitingLoads: ClientLoad[] = []
  #queuedCount = 0
  #reservingCount = 0
  #batchSize = batchSize.max
  /** In the current iteration. */
  #admittedCount = 0
  #isScheduled = false
  #fullBatchAtMs: number | undefined
  #standingSinceMs = 0
  #lastShedAtMs = -Infinity

  constructor(clock: Clock) {
    this.#clock = clock
  }

  addReservingCount(load: ClientLoad, change: 1 | -1): void {
    this.#reservingCount += change
    load.reservingCount += change
  }

  /** Admits a payment without queueing it, if no request waits and this iteration's batch has room. */
  tryAdmitPayment(load: ClientLoad, context: RequestTiming): boolean {
    const isBusy =
      this.#queuedCount > 0 ||
      this.#admittedCount >= this.#shortQueueCount ||
      this.#reservingCount >= maxReservingCount
    const nowMs = this.#clock.monotonicMs()
    if (isBusy || hasWaitedTooLong(context, load, waitFractions.standing, nowMs)) return false
    this.#admittedCount++
    this.#scheduleBatch()
    return true
  }

  /**
   * Call before `enqueueRequest` for an HTTP request. Node.js accepts one connection per event loop iteration, so
   * admitting each request of a burst at once would give each its own commit, and delay the next connection by it.
   */
  delayBatchForAccepts(unreadMs: number): void {
    if (unreadMs <= acceptBacklog.unreadMs || this.#isScheduled || this.#queuedCount > 0) return
    this.#isScheduled = true
    this.#clock.setTimeout(acceptBacklog.batchDelayMs, this.#runBatch)
  }

  enqueueRequest(load: ClientLoad, request: QueuedRequest): void {
    if (load.queuedCount >= overloadQueueCount && load.continueOverload(this.#clock.monotonicMs())) {
      request.onDequeued(false)
      return
    }
    if (load.queuedCount === 0) this.#waitingLoads.push(load)
    load.enqueueRequest(request)
    if (this.#queuedCount++ === 0) this.#standingSinceMs = this.#clock.monotonicMs()
    this.#scheduleBatch()
  }

  get #shortQueueCount(): number {
    return this.#batchSize * shortQueueBatchCount
  }

  #scheduleBatch(): void {
    if (this.#isScheduled) return
    this.#isScheduled = true
    this.#clock.setImmediate(this.#runBatch)
  }

  readonly #runBatch = (): void => {
    const nowMs = this.#clock.monotonicMs()
    this.#resizeBatch(nowMs)
    const maxAdmittedCount =
      this.#queuedCount > this.#shortQueueCount ? this.#batchSize : this.#shortQueueCount
    const admitted = this.#dequeueBatch(maxAdmittedCount, nowMs)
    const isBatchFull = this.#admittedCount >= maxAdmittedCount
    this.#admittedCount = 0
    this.#isScheduled = false
    this.#fullBatchAtMs = isBatchFull && this.#queuedCount > 0 ? nowMs : undefined
    if (this.#fullBatchAtMs !== undefined) this.#scheduleBatch()
    else if (this.#queuedCount > 0) this.#clock.setTimeout(storePollMs, () => this.#scheduleBatch())
    for (const request of admitted) request.onDequeued(true)
  }

  #resizeBatch(nowMs: number): void {
    if (this.#fullBatchAtMs === undefined) return
    const factor = Math.min(2, targetIterationMs / (nowMs - this.#fullBatchAtMs))
    this.#batchSize = Math.max(batchSize.min, Math.min(batchSize.max, Math.round(this.#batchSize * factor)))
  }

  #dequeueBatch(maxAdmittedCount: number, nowMs: number): QueuedRequest[] {
    const loads = this.#waitingLoads
    const waitFraction = this.#selectWaitFraction(nowMs)
    // A client below this count is admitted even at `maxReservingCount`, so that no client can hold every permit.
    const reservingShare = maxReservingCount / (loads.length + 1)
    const admitted: QueuedRequest[] = []
    for (const load of loads) this.#shedExpiredRequests(load, waitFraction, nowMs)
    for (let blockedCount = 0; blockedCount < loads.length && this.#admittedCount < maxAdmittedCount;) {
      const load = loads.shift() as ClientLoad
      const request = load.peekOldestRequest()
      if (request === undefined) continue
      loads.push(load)
      if (this.#reservingCount >= maxReservingCount && load.reservingCount >= reservingShare) {
        blockedCount++
        continue
      }
      blockedCount = 0
      this.#admittedCount++
      this.#removeOldestRequest(load)
      admitted.push(request)
      this.#shedExpiredRequests(load, waitFraction, nowMs)
    }
    loads.splice(0, loads.length, ...loads.filter((load) => load.queuedCount > 0))
    return admitted
  }

  #selectWaitFraction(nowMs: number): number {
    if (this.#queuedCount < standingQueue.requestCount) this.#standingSinceMs = nowMs
    if (nowMs - this.#standingSinceMs > standingQueue.durationMs) return waitFractions.standing
    const isContended =
      this.#queuedCount > this.#shortQueueCount || nowMs - this.#lastShedAtMs < contendedAfterShedMs
    return isContended ? waitFractions.contended : waitFractions.uncontended
  }

  #shedExpiredRequests(load: ClientLoad, waitFraction: number, nowMs: number): void {
    for (let request = load.peekOldestRequest(); request; request = load.peekOldestRequest()) {
      const isExempt = !request.isPayment && waitFraction === waitFractions.uncontended
      if (isExempt || !hasWaitedTooLong(request.context, load, waitFraction, nowMs)) return
      this.#lastShedAtMs = nowMs
      if (waitFraction === waitFractions.standing) load.startOverload(nowMs)
      this.#removeOldestRequest(load)
      request.onDequeued(false)
    }
  }

  #removeOldestRequest(load: ClientLoad): void {
    load.removeOldestRequest()
    this.#queuedCount--
  }
}

/** A request's spare time is its timeout less the issuer's latency. The wait since its arrival includes unread time. */
function hasWaitedTooLong(
  { arrivedAtMs, deadlineAtMs }: RequestTiming,
  { hostLatencyMs }: ClientLoad,
  waitFraction: number,
  nowMs: number,
): boolean {
  const timeoutMs = deadlineAtMs - arrivedAtMs
  const spareMs = Math.max(timeoutMs - hostLatencyMs, timeoutMs * minSpareFraction)
  return nowMs - arrivedAtMs > spareMs * waitFraction
}
