import { InFlightCounter } from '../../runtime/in-flight-counter.ts'

/**
 * The fraction of `reversalConcurrency` that each class may hold, together with the classes below it. A message that
 * times out holds its permit for seconds, so the order of dispatch alone would not keep a permit free.
 */
const permitShares = {
  firstAttempt: 1,
  /** A repeat or an inquiry. */
  laterMessage: 7 / 8,
  /** These two are for cards whose reversals are timing out. */
  failingFirstAttempt: 3 / 4,
  failingLaterMessage: 1 / 2,
}

export type ReversalClass = keyof typeof permitShares

const reversalClasses = Object.keys(permitShares) as ReversalClass[]

export interface Permit {
  /** Moves the permit to `reversalClass`. Returns false, and changes nothing, if that class is full. */
  changeClass(reversalClass: ReversalClass): boolean
  release(): void
}

/** Limits the reversals and inquiries in flight to one issuer. */
export class ReversalPermits {
  readonly #concurrency: number
  readonly #inFlight: InFlightCounter
  readonly #onRelease: () => void
  readonly #heldCounts = { firstAttempt: 0, laterMessage: 0, failingFirstAttempt: 0, failingLaterMessage: 0 }

  constructor(concurrency: number, onRelease: () => void) {
    this.#onRelease = onRelease
    this.#concurrency = concurrency
    this.#inFlight = new InFlightCounter(concurrency)
  }

  get freeCount(): number {
    return this.#inFlight.freeCount
  }

  /** True once half of the permits that failing cards do not hold are free. */
  get isHalfFree(): boolean {
    const { firstAttempt, laterMessage } = this.#heldCounts
    return this.freeCount >= firstAttempt + laterMessage
  }

  /** Undefined if `initialClass` is full. */
  acquire(initialClass: ReversalClass): Permit | undefined {
    if (!this.#hasCapacity(initialClass)) return undefined
    let currentClass = initialClass
    this.#heldCounts[currentClass]++
    this.#inFlight.increment()
    return {
      changeClass: (reversalClass) => {
        this.#heldCounts[currentClass]--
        if (this.#hasCapacity(reversalClass)) currentClass = reversalClass
        this.#heldCounts[currentClass]++
        return currentClass === reversalClass
      },
      release: () => {
        this.#heldCounts[currentClass]--
        this.#inFlight.decrement()
        this.#onRelease()
      },
    }
  }

  waitUntilIdle(): Promise<void> {
    return this.#inFlight.waitUntilIdle()
  }

  #hasCapacity(reversalClass: ReversalClass): boolean {
    let heldCount = 0
    let isApplicable = false
    for (const each of reversalClasses.toReversed()) {
      heldCount += this.#heldCounts[each]
      isApplicable ||= each === reversalClass
      if (isApplicable && heldCount >= Math.ceil(this.#concurrency * permitShares[each])) return false
    }
    return true
  }
}
