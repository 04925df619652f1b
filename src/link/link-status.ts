import type { Clock } from '../runtime/clock.ts'
import type { Logger } from '../runtime/logger.ts'

export interface LinkStatus {
  name: string
  signedOn: number
  configured: number
  /** `host:port` of the connections that accept requests. */
  address: string | null
  circuit: 'open' | 'closed'
  inFlight: number
  lastError: string | null
  /** Set if the host initiates the connections. */
  listenAddress?: string
}

/** Logs each change of a link's `address` or `circuit`, and calls the listeners. */
export class LinkStatusEmitter {
  readonly #clock: Clock
  readonly #log: Logger
  readonly #listeners = new Set<(status: LinkStatus) => void>()
  #lastEmittedState = 'null closed'
  #downEvent = 'issuer link down'

  constructor(clock: Clock, log: Logger) {
    this.#clock = clock
    this.#log = log
  }

  /** Returns the unsubscribe function. */
  addListener(listener: (status: LinkStatus) => void): () => void {
    this.#listeners.add(listener)
    return () => this.#listeners.delete(listener)
  }

  /** For a link that a reload replaces or abandons: its closing says nothing about the issuer. */
  markUnused(): void {
    this.#downEvent = 'unused issuer link closed'
  }

  emitIfChanged(status: LinkStatus): void {
    const { name: issuer, address, circuit } = status
    if (`${address} ${circuit}` === this.#lastEmittedState) return
    this.#lastEmittedState = `${address} ${circuit}`
    this.#log.info({ issuer, address, circuit }, address ? 'issuer link up' : this.#downEvent)
    for (const listener of this.#listeners) listener(status)
  }

  /** Resolves once `isSatisfied` returns true, now or at a change, or after `timeoutMs`. */
  async waitUntil(isSatisfied: () => boolean, timeoutMs?: number): Promise<void> {
    if (isSatisfied()) return
    const { promise, resolve } = Promise.withResolvers<void>()
    const removeListener = this.addListener(() => isSatisfied() && resolve())
    const timer = timeoutMs === undefined ? undefined : this.#clock.setTimeout(timeoutMs, resolve)
    await promise
    timer?.cancel()
    removeListener()
  }
}
