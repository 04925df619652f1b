import { getResult, type Outcome } from '../domain/outcome.ts'
import type { HostLink } from '../link/host-link.ts'
import type { Clock } from '../runtime/clock.ts'
import type { Logger } from '../runtime/logger.ts'
import type { IssuerLoad } from './admission/issuer-load.ts'
import type { RequestContext } from './command.ts'
import type { ReversalBacklog } from './reversals/reversal-backlog.ts'

export const issuerConditions = [
  'payments_failing',
  'payments_slow',
  'saturated',
  'reversals_failing',
  'reversal_backlog',
  'unmatched_flood',
  'mac_unavailable',
] as const

export type IssuerCondition = (typeof issuerConditions)[number]

interface IssuerHealthOptions {
  issuerName: string
  link: HostLink
  load: IssuerLoad
  reversalBacklog: ReversalBacklog
  clock: Clock
  log: Logger
}

const windowMs = 15_000
/** Under light traffic a window extends to `maxWindowMs`, until it holds `minSampleCount` samples. */
const maxWindowMs = 60_000
const minSampleCount = 10

/** Counts recent samples, and how many of them are bad, by second. */
class SampleWindow {
  /** Newest first. */
  readonly #buckets: { startMs: number; sampleCount: number; badCount: number }[] = []

  addSample(isBad: boolean, nowMs: number): void {
    let [bucket] = this.#buckets
    if (bucket === undefined || nowMs - bucket.startMs >= 1000) {
      bucket = { startMs: nowMs, sampleCount: 0, badCount: 0 }
      if (this.#buckets.unshift(bucket) > maxWindowMs / 1000) this.#buckets.pop()
    }
    bucket.sampleCount++
    if (isBad) bucket.badCount++
  }

  /** "9 of the last 10", if most recent samples are bad. */
  describeBadMajority(nowMs: number): string | undefined {
    let [sampleCount, badCount] = [0, 0]
    for (const bucket of this.#buckets) {
      if (nowMs - bucket.startMs > (sampleCount < minSampleCount ? maxWindowMs : windowMs)) break
      sampleCount += bucket.sampleCount
      badCount += bucket.badCount
    }
    const isMajority = sampleCount >= minSampleCount && badCount * 2 > sampleCount
    return isMajority ? `${badCount} of the last ${sampleCount}` : undefined
  }
}

/** Detects how a connected issuer is degraded, for `status`, the console, the log and the metrics. */
export class IssuerHealth {
  /** A description of each condition that held at the last `updateConditions`. */
  conditions: ReadonlyMap<IssuerCondition, string> = new Map()
  readonly #options: IssuerHealthOptions
  readonly #failedPayments = new SampleWindow()
  readonly #slowPayments = new SampleWindow()
  readonly #failedReversals = new SampleWindow()

  constructor(options: IssuerHealthOptions) {
    this.#options = options
  }

  recordPayment(outcome: Outcome, { arrivedAtMs, deadlineAtMs }: RequestContext): void {
    const result = getResult(outcome)
    if (result === 'NO_ENVIADA') return
    const nowMs = this.#options.clock.monotonicMs()
    const hasFailed = result === 'INDETERMINADA'
    this.#failedPayments.addSample(hasFailed, nowMs)
    this.#slowPayments.addSample(!hasFailed && nowMs > (arrivedAtMs + deadlineAtMs) / 2, nowMs)
  }

  recordReversalAttempt(hasFailed: boolean): void {
    this.#failedReversals.addSample(hasFailed, this.#options.clock.monotonicMs())
  }

  /** Logs each condition that has started or ended. */
  updateConditions(): void {
    const { issuerName: issuer, log } = this.#options
    const descriptions = this.#describeConditions()
    const conditions = new Map<IssuerCondition, string>()
    for (const condition of issuerConditions) {
      const description = descriptions[condition]
      if (description) conditions.set(condition, description)
      if (Boolean(description) === this.conditions.has(condition)) continue
      if (description) log.warn({ issuer, condition, problem: description }, 'issuer degraded')
      else log.info({ issuer, condition }, 'issuer recovered')
    }
    this.conditions = conditions
  }

  #describeConditions(): Record<IssuerCondition, string | false | undefined> {
    const { link, load, reversalBacklog, clock } = this.#options
    const nowMs = clock.monotonicMs()
    const failedPayments = this.#failedPayments.describeBadMajority(nowMs)
    const slowPayments = this.#slowPayments.describeBadMajority(nowMs)
    const failedReversals = this.#failedReversals.describeBadMajority(nowMs)
    const { pendingCount, maxPendingCount } = reversalBacklog
    const { lastRejection } = load
    const macOutage = link.findMacOutage()
    const { lastThrottledAtMs, droppedCount } = link.unmatchedResponses
    return {
      payments_failing:
        failedPayments && `${failedPayments} payments timed out or got an indeterminate response, such as 91`,
      payments_slow: slowPayments && `latency was over half of the deadline for ${slowPayments} payments`,
      saturated:
        lastRejection &&
        nowMs - lastRejection.atMs < windowMs &&
        `the link is saturated and rejects payments (client with the most in flight: ${lastRejection.busiestClient ?? 'none'})`,
      reversals_failing:
        failedReversals && `${failedReversals} reversal attempts timed out or got a response such as 91`,
      reversal_backlog:
        reversalBacklog.isOverLimit &&
        `${pendingCount} reversals have no definite response (maxUnansweredReversals: ${maxPendingCount}); payments are rejected for cards whose reversals time out`,
      mac_unavailable: macOutage && `no payment or reversal is sent, because ${macOutage}`,
      unmatched_flood:
        nowMs - lastThrottledAtMs < windowMs &&
        `a flood of unmatched responses is being rate-limited (${droppedCount} dropped since startup)`,
    }
  }
}
