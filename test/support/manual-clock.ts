import { setImmediate as nextTick } from 'node:timers/promises'
import type { Clock } from '../../src/runtime/clock.ts'

/** A clock that advances only on request, for tests over real sockets. */
export class ManualClock implements Clock {
  #elapsedMs = 0
  readonly #timers = new Set<{ atMs: number; run: () => void }>()

  nowMs = () => Date.UTC(2026, 9, 20, 18) + this.#elapsedMs
  monotonicMs = () => this.#elapsedMs
  setImmediate = (run: () => void) => void setImmediate(run)
  random = () => 0.5

  setTimeout = (delayMs: number, run: () => void) => {
    const timer = { atMs: this.#elapsedMs + Math.max(delayMs, 0), run }
    this.#timers.add(timer)
    return { cancel: () => void this.#timers.delete(timer) }
  }

  get pendingTimers() {
    return this.#timers.size
  }

  /** Runs the timers that fall due, in order, with no I/O between them. */
  advance(ms: number) {
    const targetMs = this.#elapsedMs + ms
    for (
      let timer = this.#findEarliestTimer();
      timer && timer.atMs <= targetMs;
      timer = this.#findEarliestTimer()
    ) {
      this.#timers.delete(timer)
      this.#elapsedMs = Math.max(this.#elapsedMs, timer.atMs)
      timer.run()
    }
    this.#elapsedMs = targetMs
  }

  /** Like `advance`, but processes loopback I/O after each timer. */
  async advanceWithIo(ms: number) {
    const targetMs = this.#elapsedMs + ms
    do {
      await flushIo()
      const nextMs = Math.min(this.#findEarliestTimer()?.atMs ?? targetMs, targetMs)
      this.advance(Math.max(nextMs - this.#elapsedMs, 0))
    } while (this.#elapsedMs < targetMs)
    await flushIo()
  }

  /** Advances time without running timers, as when the event loop is blocked. */
  stall(ms: number) {
    this.#elapsedMs += ms
  }

  #findEarliestTimer() {
    return this.#timers.values().reduce((a, b) => (a && a.atMs <= b.atMs ? a : b), undefined)
  }
}

/** Yields enough event loop iterations for several round trips on loopback. */
export async function flushIo() {
  for (let tickCount = 0; tickCount < 50; tickCount++) await nextTick()
}
