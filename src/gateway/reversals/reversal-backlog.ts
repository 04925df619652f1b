import { CardFailures, type TruncatedCard } from '../../link/card-failures.ts'

/** A card or BIN is failing after this many consecutive reversal or inquiry timeouts. */
const failingTimeoutCount = 3
/** Longer than the longest backoff between repeats. */
const failureTtlMs = 75_000

/**
 * The size of one issuer's backlog, and the cards whose reversals time out. A reversal that gets any response, 91
 * included, is no sign of a saturated host, and one bank's timeouts are no sign of another's.
 */
export class ReversalBacklog {
  /** Reversals that are unsent or have no definite response. */
  pendingCount = 0
  /** True while each `pendingCount` is the lowest since `maxPendingCount` was exceeded. */
  isDraining = false
  readonly maxPendingCount: number
  #lowestCount = Infinity
  readonly #timeouts = new CardFailures()

  constructor(maxPendingCount: number) {
    this.maxPendingCount = maxPendingCount
  }

  get isOverLimit(): boolean {
    return this.pendingCount > this.maxPendingCount
  }

  setPendingCount(pendingCount: number, nowMs: number): void {
    this.isDraining = pendingCount < Math.min(this.pendingCount, this.#lowestCount)
    this.pendingCount = pendingCount
    if (!this.isOverLimit) this.#lowestCount = Infinity
    else if (this.isDraining) this.#lowestCount = pendingCount
    this.#timeouts.deleteOlderThan(nowMs - failureTtlMs)
  }

  recordTimeout(card: TruncatedCard, nowMs: number): void {
    this.#timeouts.recordFailure(card, nowMs)
  }

  recordResponse(card: TruncatedCard): void {
    this.#timeouts.recordSuccess(card)
  }

  isFailing(card: TruncatedCard): boolean {
    return this.#timeouts.getFailureCount(card) >= failingTimeoutCount
  }
}
