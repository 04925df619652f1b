import { type ClockStep, mergeClockSteps } from '../domain/clock-steps.ts'
import type { Clock } from '../runtime/clock.ts'

/** A smaller difference between the two clocks is rounding or slewing. */
const minStepMs = 100
/** The longest `windowMs` in use, which is the maximum `quietMs`. */
const maxWindowMs = 86_400_000

/** Detects forward steps of a wall clock by comparing it with the monotonic clock at each call. */
export class ClockStepDetector {
  readonly #clock: Pick<Clock, 'nowMs' | 'monotonicMs'>
  #steps: { detectedAtMs: number; sizeMs: number }[] = []
  #skipped: ClockStep[] = []
  #offsetMs = Number.POSITIVE_INFINITY
  #checkedAtMs = 0

  constructor(clock: Pick<Clock, 'nowMs' | 'monotonicMs'>) {
    this.#clock = clock
  }

  /** Each forward step so far, as the time between the two calls that detected it. */
  listSteps(): readonly ClockStep[] {
    this.measureForwardStepsMs(0)
    return this.#skipped
  }

  /** The total size of the forward steps detected in the last `windowMs` of monotonic time. */
  measureForwardStepsMs(windowMs: number): number {
    const monotonicMs = this.#clock.monotonicMs()
    const nowMs = this.#clock.nowMs()
    const offsetMs = nowMs - monotonicMs
    const listSteps = (maxAgeMs: number) =>
      this.#steps.filter(({ detectedAtMs }) => monotonicMs - detectedAtMs <= maxAgeMs)
    if (offsetMs - this.#offsetMs > minStepMs) {
      this.#steps = [
        ...listSteps(maxWindowMs),
        { detectedAtMs: monotonicMs, sizeMs: offsetMs - this.#offsetMs },
      ]
      this.#skipped.push({ fromMs: this.#checkedAtMs, toMs: nowMs })
    }
    if (nowMs < this.#checkedAtMs) this.#skipped = mergeClockSteps(this.#skipped, nowMs)
    this.#offsetMs = offsetMs
    this.#checkedAtMs = nowMs
    if (this.#steps.length === 0) return 0
    return Math.ceil(listSteps(windowMs).reduce((totalMs, { sizeMs }) => totalMs + sizeMs, 0))
  }
}
