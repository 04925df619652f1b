/** The truncated PAN of an operation. */
export interface TruncatedCard {
  readonly bin: string
  readonly last4: string
}

interface BinFailures {
  /** Set while every failure in the BIN is of one card. */
  last4: string | undefined
  failureCount: number
  lastFailureAtMs: number
}

const maxBinCount = 10_000

/**
 * Consecutive failures by BIN, which tell one bank behind a switch from the others. Failures of a single card apply to
 * that card; failures of two cards apply to their whole BIN.
 */
export class CardFailures {
  readonly #byBin = new Map<string, BinFailures>()

  get binCount(): number {
    return this.#byBin.size
  }

  recordFailure({ bin, last4 }: TruncatedCard, nowMs: number): void {
    if (this.#byBin.size >= maxBinCount && !this.#byBin.has(bin)) return
    const failures = this.#byBin.getOrInsert(bin, { last4, failureCount: 0, lastFailureAtMs: nowMs })
    if (failures.last4 !== last4) failures.last4 = undefined
    failures.failureCount++
    failures.lastFailureAtMs = nowMs
  }

  recordSuccess(card: TruncatedCard): void {
    if (this.getFailureCount(card) > 0) this.#byBin.delete(card.bin)
  }

  getFailureCount({ bin, last4 }: TruncatedCard): number {
    const failures = this.#byBin.get(bin)
    return failures && (failures.last4 ?? last4) === last4 ? failures.failureCount : 0
  }

  /** Deletes each BIN whose last failure was before `atMs`. */
  deleteOlderThan(atMs: number): void {
    for (const [bin, { lastFailureAtMs }] of this.#byBin) if (lastFailureAtMs < atMs) this.#byBin.delete(bin)
  }
}
