import { CardFailures, type TruncatedCard } from './card-failures.ts'

const trialIntervalMs = 1000
const responseCountToClose = 3
/** Timeouts in this many BINs are attributed to the host, and not to one bank behind it. */
const hostFailureBinCount = 3

/** Cards that have not timed out have their own trial requests, so a failed bank cannot use them all. */
type TrialGroup = 'timedOut' | 'untested'

/**
 * Opens after `maxTimeoutCount` consecutive payment timeouts, and closes after `responseCountToClose` consecutive payment
 * responses. Echo, reversal, late and unmatched responses do not count: a host can send those and authorize nothing.
 */
export class CircuitBreaker {
  /** Payment responses so far. A timeout counts only if this has not changed since the request was written. */
  responseCount = 0
  readonly #maxTimeoutCount: number
  readonly #nextTrialAtMs: Record<TrialGroup, number> = { timedOut: 0, untested: 0 }
  #timeoutCount = 0
  #trialResponseCount = 0
  #timedOutCards = new CardFailures()

  constructor(maxTimeoutCount: number) {
    this.#maxTimeoutCount = maxTimeoutCount
  }

  get isOpen(): boolean {
    return this.#timeoutCount >= this.#maxTimeoutCount
  }

  /** Has no side effects. */
  rejectsPayment(card: TruncatedCard, nowMs: number): boolean {
    const group = this.isOpen ? this.#findTrialGroup(card) : undefined
    return group !== undefined && nowMs < this.#nextTrialAtMs[group]
  }

  recordSend(card: TruncatedCard, nowMs: number): void {
    const group = this.isOpen ? this.#findTrialGroup(card) : undefined
    if (group) this.#nextTrialAtMs[group] = nowMs + trialIntervalMs
  }

  recordResponse(): void {
    this.responseCount++
    if (this.#timeoutCount === 0) return
    if (this.isOpen && ++this.#trialResponseCount < responseCountToClose) {
      // The next trial follows at once, so a recovered host gets its traffic back within a few round trips.
      this.#nextTrialAtMs.timedOut = 0
      this.#nextTrialAtMs.untested = 0
      return
    }
    this.#timeoutCount = 0
    this.#timedOutCards = new CardFailures()
  }

  recordTimeout(card: TruncatedCard, responseCountAtWrite: number, nowMs: number): void {
    if (responseCountAtWrite !== this.responseCount) return
    this.#trialResponseCount = 0
    this.#timedOutCards.recordFailure(card, nowMs)
    if (++this.#timeoutCount !== this.#maxTimeoutCount) return
    this.#nextTrialAtMs.timedOut = nowMs + trialIntervalMs
    this.#nextTrialAtMs.untested = nowMs
  }

  /** Undefined if the open circuit does not apply to `card`. */
  #findTrialGroup(card: TruncatedCard): TrialGroup | undefined {
    if (this.#timedOutCards.getFailureCount(card) > 0) return 'timedOut'
    return this.#timedOutCards.binCount >= hostFailureBinCount ? 'untested' : undefined
  }
}
