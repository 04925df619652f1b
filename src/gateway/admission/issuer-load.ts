import type { HostLink } from '../../link/host-link.ts'
import type { LinkSettings } from '../../link/settings.ts'
import type { ClientLoad, IssuerUsage } from './client-load.ts'
import { QueueDelayEstimator } from './queue-delay-estimator.ts'

/** The clients of a saturated link share this much of a configured limit. The rest is for those below their share. */
const sharedUtilization = 0.8
/** A client below its share may exceed the limit that `queueDelay` estimates by this factor, and still meet its deadline. */
const maxQueueOvershoot = 1.4
/** A link counts as saturated for this long after a rejection. */
const saturatedForMs = 5000
/** A client with nothing in flight counts as active for this long after its last request. */
const activeForMs = 30_000

/** The payments in flight on one issuer's link, and the limits on them. */
export class IssuerLoad {
  readonly queueDelay = new QueueDelayEstimator()
  paymentCount = 0
  /** With the client that then had the most payments in flight. */
  lastRejection: { atMs: number; busiestClient: string | undefined } | undefined
  readonly #settings: LinkSettings
  readonly #link: HostLink

  constructor(settings: LinkSettings, link: HostLink) {
    this.#settings = settings
    this.#link = link
  }

  /** The limit that one more payment of the client with `usage` would exceed. It reserves nothing. */
  findExceededLimit(
    usage: IssuerUsage,
    clients: ReadonlyMap<string, ClientLoad>,
    nowMs: number,
  ): 'link_limit' | 'host_queue' | undefined {
    const { maxInFlight, maxUnflushedBytes } = this.#settings
    const utilization = Math.max(
      (this.paymentCount + this.#link.priorityCount) / maxInFlight,
      this.#link.unflushedBytes / maxUnflushedBytes,
    )
    const queueLimit = this.queueDelay.getInFlightLimit(usage.timeoutMs, nowMs)
    if (utilization < sharedUtilization && queueLimit === Infinity && !this.queueDelay.isProbing)
      return undefined

    const active = this.#listActiveUsages(clients, nowMs)
    const isLinkFull = this.#exceedsLinkLimit(usage, active, utilization, nowMs)
    if (!isLinkFull && !this.#exceedsQueueLimit(usage, active, queueLimit, nowMs)) return undefined
    if (!isLinkFull) this.queueDelay.recordRejection(this.paymentCount, nowMs)
    const busiest = active.reduce((a, b) => (b.inFlightCount > a.inFlightCount ? b : a), usage)
    this.lastRejection = {
      atMs: nowMs,
      busiestClient: busiest.inFlightCount ? busiest.clientName : undefined,
    }
    return isLinkFull ? 'link_limit' : 'host_queue'
  }

  #listActiveUsages(clients: ReadonlyMap<string, ClientLoad>, nowMs: number): IssuerUsage[] {
    const active: IssuerUsage[] = []
    for (const { usagesByIssuer } of clients.values()) {
      const usage = usagesByIssuer.get(this.#settings.name)
      if (usage && (usage.inFlightCount > 0 || nowMs - usage.lastRequestAtMs <= activeForMs))
        active.push(usage)
    }
    return active
  }

  #exceedsLinkLimit(usage: IssuerUsage, active: IssuerUsage[], utilization: number, nowMs: number): boolean {
    if (utilization >= 1) return true
    const isSaturated = this.lastRejection !== undefined && nowMs - this.lastRejection.atMs < saturatedForMs
    if (!isSaturated || utilization < sharedUtilization || active.length === 1) return false
    return hasReachedShare(usage, active, this.paymentCount * (sharedUtilization / utilization))
  }

  #exceedsQueueLimit(usage: IssuerUsage, active: IssuerUsage[], queueLimit: number, nowMs: number): boolean {
    // All clients wait in one queue, so it must stay short enough for the shortest timeout.
    const shortestMs = active.reduce((minMs, { timeoutMs }) => Math.min(minMs, timeoutMs), Infinity)
    const sharedLimit = this.queueDelay.getSharedLimit(usage.timeoutMs, shortestMs, nowMs)
    return this.paymentCount >= queueLimit * maxQueueOvershoot || hasReachedShare(usage, active, sharedLimit)
  }
}

/**
 * Max-min fairness: whether `limit` would be reached if no client had more in flight than `usage`. The client with the
 * most in flight reaches its share first, and a share that a client does not use goes to the others.
 */
function hasReachedShare(
  { inFlightCount: ownCount }: IssuerUsage,
  active: IssuerUsage[],
  limit: number,
): boolean {
  const cappedCount = active.reduce((sum, { inFlightCount }) => sum + Math.min(inFlightCount, ownCount), 0)
  return ownCount > 0 && cappedCount >= limit
}
