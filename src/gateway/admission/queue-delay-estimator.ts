import { type LatencySample, probeSampleCount, QueueProbe } from './queue-probe.ts'

/** A queue is suspected after `responseCount` consecutive responses, over `ms`, that are `ms` slower than the best. */
const queueThreshold = { responseCount: 8, ms: 100 }
/** A queue grows: latency must also exceed that of the first `responseCount` slow responses by `ratio`. */
const growthThreshold = { responseCount: 4, ratio: 1.1 }
const throughputWindowMs = 1000
/** The estimate expires this long after the last response. */
const estimateTtlMs = 5000
/** The limit is never lower, since only responses can show that the queue has drained. */
const minInFlightLimit = 32
const queueShareOfTimeout = 0.6
/** The shortest `deadlineMs` of a client. */
const minTimeoutMs = 1000
const maxQueueResultCount = 2
const probeTiming = { intervalMs: 1000, timeoutMs: 5000 }
/** Other traffic at the host can hide its queue from a probe, so a `noQueue` result raises the limit in steps. */
const interimLimit = { ratio: 1.5, durationMs: 2500 }

/**
 * Estimates how many payments may be in flight to a host that has a queue. A payment that times out in the queue costs
 * a reversal, which lengthens that queue; one that is rejected costs a retry.
 */
export class QueueDelayEstimator {
  #bestLatencyMs = Infinity
  #lastResponseAtMs = -Infinity
  #lastLatencyMs = 0
  #slowSinceMs = 0
  #slowResponseCount = 0
  #firstSlowLatencyMs = 0
  /** Consecutive responses over `growthThreshold`. */
  #growthResponseCount = 0
  #consecutiveLateCount = 0
  readonly #recentSamples: LatencySample[] = []
  #probe: QueueProbe | undefined
  #nextProbeAtMs = 0
  /** Each `queue` result cancels a later `noQueue`, since the traffic of other nodes makes a probe noisy. */
  #queueResultCount = 0
  #lastRejectionAtMs = -Infinity
  #interim: { inFlightLimit: number; expiresAtMs: number; hasRejected: boolean } | undefined

  get isProbing(): boolean {
    return this.#probe !== undefined
  }

  /** The caller sets `latencyMs` on the returned sample when the payment has a response. */
  recordSend(inFlightCount: number): LatencySample {
    const sample = { inFlightCount, latencyMs: undefined }
    if (this.#recentSamples.push(sample) > probeSampleCount) this.#recentSamples.shift()
    this.#probe?.addSample(sample)
    return sample
  }

  recordResponse(latencyMs: number | 'late', inFlightCount: number, nowMs: number): void {
    const isFast = latencyMs !== 'late' && latencyMs < this.#bestLatencyMs + queueThreshold.ms
    if (isFast) {
      this.#bestLatencyMs = Math.min(this.#bestLatencyMs, latencyMs)
      this.#queueResultCount = 0
    }
    // The response rate under a light load is no measure of capacity.
    const isLightLoad =
      inFlightCount < minInFlightLimit / 2 && nowMs - this.#lastRejectionAtMs > estimateTtlMs
    if (isFast || isLightLoad || nowMs - this.#lastResponseAtMs > estimateTtlMs) this.#resetEstimate(nowMs)
    else this.#recordSlowResponse(latencyMs, nowMs)
    this.#consecutiveLateCount = latencyMs === 'late' ? this.#consecutiveLateCount + 1 : 0
    this.#lastResponseAtMs = nowMs
    if (latencyMs !== 'late') this.#lastLatencyMs = latencyMs
    if (this.#probe) this.#applyProbeResult(this.#probe, nowMs)
    if (this.#interim && nowMs >= this.#interim.expiresAtMs) {
      const { inFlightLimit, hasRejected } = this.#interim
      if (hasRejected && !isFast && !this.#suspectsQueue(nowMs)) this.#raiseInterimLimit(inFlightLimit, nowMs)
      else this.#interim = undefined
    }
  }

  /** With this many payments in flight, the response to one more would come too near `timeoutMs`. */
  getInFlightLimit(timeoutMs: number, nowMs: number): number {
    if (!this.#suspectsQueue(nowMs)) return this.#interim?.inFlightLimit ?? Infinity
    // The host is still processing requests that have timed out, and are no longer counted.
    if (this.#consecutiveLateCount >= queueThreshold.responseCount) return minInFlightLimit
    if (this.#interim) return this.#interim.inFlightLimit
    const responsesPerMs = this.#slowResponseCount / (this.#lastResponseAtMs - this.#slowSinceMs)
    return Math.max(minInFlightLimit, responsesPerMs * timeoutMs * queueShareOfTimeout)
  }

  /** The limit for all clients together: it also meets `shortestTimeoutMs`, and is lower during a probe. */
  getSharedLimit(timeoutMs: number, shortestTimeoutMs: number, nowMs: number): number {
    // A timeout that even an empty queue would miss must not reduce the throughput of other clients.
    const attainableMs = Math.max(
      shortestTimeoutMs,
      minTimeoutMs,
      (2 * this.#bestLatencyMs) / queueShareOfTimeout,
    )
    const limit = this.getInFlightLimit(Math.min(timeoutMs, attainableMs), nowMs)
    return Math.min(limit, this.#probe?.inFlightLimit ?? Infinity)
  }

  /** May start a probe: latency that rises without a queue looks like one until the load is reduced. */
  recordRejection(inFlightCount: number, nowMs: number): void {
    if (this.#interim) this.#interim.hasRejected = true
    // At a lower latency only a burst is rejected, which is no sign of a lasting overload.
    if (this.#lastLatencyMs < minTimeoutMs / 2) return
    this.#lastRejectionAtMs = nowMs
    if (this.#interim || this.#probe || nowMs < this.#nextProbeAtMs || !this.#suspectsQueue(nowMs)) return
    this.#probe = new QueueProbe([...this.#recentSamples], inFlightCount, nowMs + probeTiming.timeoutMs)
  }

  #suspectsQueue(nowMs: number): boolean {
    return (
      this.#growthResponseCount >= queueThreshold.responseCount &&
      this.#lastResponseAtMs - this.#slowSinceMs >= queueThreshold.ms &&
      nowMs - this.#lastResponseAtMs <= estimateTtlMs
    )
  }

  #applyProbeResult(probe: QueueProbe, nowMs: number): void {
    const result = probe.getResult(nowMs)
    if (result === undefined) return
    this.#probe = undefined
    this.#nextProbeAtMs = nowMs + probeTiming.intervalMs
    if (result === 'queue') this.#queueResultCount = Math.min(this.#queueResultCount + 1, maxQueueResultCount)
    if (result !== 'noQueue') return
    if (this.#queueResultCount > 0) {
      this.#queueResultCount--
      return
    }
    this.#resetEstimate(nowMs)
    this.#raiseInterimLimit(probe.initialCount, nowMs)
  }

  #raiseInterimLimit(previousLimit: number, nowMs: number): void {
    const inFlightLimit = previousLimit * interimLimit.ratio
    this.#interim = { inFlightLimit, expiresAtMs: nowMs + interimLimit.durationMs, hasRejected: false }
  }

  #resetEstimate(nowMs: number): void {
    this.#slowSinceMs = nowMs
    this.#slowResponseCount = 0
    this.#firstSlowLatencyMs = 0
    this.#growthResponseCount = 0
    this.#probe = undefined
  }

  #recordSlowResponse(latencyMs: number | 'late', nowMs: number): void {
    if (++this.#slowResponseCount <= growthThreshold.responseCount) {
      if (latencyMs !== 'late') this.#firstSlowLatencyMs = Math.max(this.#firstSlowLatencyMs, latencyMs)
    } else {
      const hasGrown = latencyMs === 'late' || latencyMs > this.#firstSlowLatencyMs * growthThreshold.ratio
      // Latency that falls because payments are being rejected does not show that the overload has ended.
      const isShedding = nowMs - this.#lastRejectionAtMs < estimateTtlMs && this.#suspectsQueue(nowMs)
      this.#growthResponseCount = hasGrown || isShedding ? this.#growthResponseCount + 1 : 0
    }
    const slowForMs = nowMs - this.#slowSinceMs
    if (this.#slowResponseCount >= 2 * queueThreshold.responseCount && slowForMs > throughputWindowMs) {
      this.#slowSinceMs += slowForMs / 2
      this.#slowResponseCount /= 2
    }
  }
}
