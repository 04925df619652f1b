import type { Clock } from '../../runtime/clock.ts'
import type { Permit, ReversalClass, ReversalPermits } from './reversal-permits.ts'

export interface PermitWaiter {
  readonly reversalClass: ReversalClass
  onPermit(permit: Permit): void
}

/** Grants released permits in order of arrival, so that a waiting request needs no scan of the store. */
export class PermitWaiters {
  readonly #permits: ReversalPermits
  readonly #clock: Clock
  // Arrays, since a long-lived Set would retain its deleted entries until the next full garbage collection.
  readonly #requests: (PermitWaiter & { cancel(): void })[] = []
  #dueReversals: PermitWaiter[] = []

  constructor(permits: ReversalPermits, clock: Clock) {
    this.#permits = permits
    this.#clock = clock
  }

  get hasRequests(): boolean {
    return this.#requests.length > 0
  }

  /** Resolves to undefined if `reversalClass` is still full after `timeoutMs`. */
  async acquire(reversalClass: ReversalClass, timeoutMs: number): Promise<Permit | undefined> {
    const permit = this.#permits.acquire(reversalClass)
    if (permit !== undefined || timeoutMs <= 0) return permit
    const { promise, resolve } = Promise.withResolvers<Permit | undefined>()
    const endWait = (granted?: Permit): void => {
      if (granted === undefined) this.#requests.splice(this.#requests.indexOf(waiter), 1)
      timer.cancel()
      resolve(granted)
    }
    const waiter = { reversalClass, onPermit: endWait, cancel: endWait }
    const timer = this.#clock.setTimeout(timeoutMs, endWait)
    this.#requests.push(waiter)
    return promise
  }

  /** Replaces the stored reversals that go ahead of the waiting requests, which could otherwise starve them. */
  setDueReversals(waiters: readonly PermitWaiter[]): void {
    this.#dueReversals = [...waiters]
  }

  grantFreePermits(): void {
    for (const waiters of [this.#dueReversals, this.#requests]) {
      for (let index = 0; index < waiters.length && this.#permits.freeCount > 0;) {
        const waiter = waiters[index] as PermitWaiter
        const permit = this.#permits.acquire(waiter.reversalClass)
        if (permit === undefined) index++
        else {
          waiters.splice(index, 1)
          waiter.onPermit(permit)
        }
      }
    }
  }

  cancelAll(): void {
    this.#dueReversals = []
    for (const waiter of [...this.#requests]) waiter.cancel()
  }
}
