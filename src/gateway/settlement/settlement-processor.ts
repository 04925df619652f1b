import { createEmptyTotals, type Totals } from '../../domain/batch.ts'
import { addElapsedMs } from '../../domain/clock-steps.ts'
import { formatStan } from '../../domain/identifiers.ts'
import { requireReversal } from '../../domain/reversal.ts'
import { getBatchRange } from '../../domain/totals-proof.ts'
import { transmissionTime } from '../../iso/message.ts'
import { asRepeat } from '../../iso/mti.ts'
import { computeBackoffMs } from '../../runtime/backoff.ts'
import { type Clock, sleep } from '../../runtime/clock.ts'
import type { Logger } from '../../runtime/logger.ts'
import { findClosedBatch, readLastSeq } from '../../store/batch-queries.ts'
import type { ClosedBatch, CurrencySettlement } from '../../store/batch-records.ts'
import { readClockSteps } from '../../store/clock-step-log.ts'
import type { SequenceAllocator } from '../sequence-allocator.ts'
import { type BatchTotalsOptions, computeBatchTotals, isDraining } from './batch-totals.ts'
import { cacheDelayMs, type OpenBatchOptions, updateClosedBatch, updateOpenBatch } from './close-batch.ts'
import { confirmByTotals, readFinancialReversals } from './totals-confirmation.ts'

export interface SettlementOptions extends BatchTotalsOptions, OpenBatchOptions {
  readonly clock: Clock
  readonly sequence: SequenceAllocator
  readonly log: Logger
}

const scanLeaseMs = 10_000
const backoff = { firstMs: 1000, maxMs: 60_000 }
/** No lease is this long, so a later `retryAtMs` means that the clock has stepped back. */
const maxLeaseMs = 2 * 3_600_000
/** How long `settle` delays its request so that it covers the `quietMs` of a recent timeout. */
const maxQuietDelayMs = 10_000

const isDue = ({ retryAtMs }: ClosedBatch, nowMs: number): boolean =>
  retryAtMs <= nowMs || retryAtMs > nowMs + maxLeaseMs

const listUnanswered = ({ currencies }: ClosedBatch): [string, CurrencySettlement][] =>
  Object.entries(currencies ?? {}).filter(([, { response }]) => response === null)

/**
 * Settles one issuer's closed batches in order: waits for messages in flight, computes the totals, sends them, and
 * confirms reversals. All state is in the store, so any node can resume after a crash.
 */
export class SettlementProcessor {
  readonly #options: SettlementOptions
  #confirmAtMs: number | undefined = 0
  #isStopped = false

  constructor(options: SettlementOptions) {
    this.#options = options
  }

  async poll(): Promise<void> {
    const { store, issuer, batches } = this.#options
    const { number, firstUnsettled, draining } = batches.getOpenBatch(issuer, store.nowMs())
    if ((this.#confirmAtMs ?? Infinity) <= store.nowMs()) await this.#confirmReversals(firstUnsettled - 1)
    if (firstUnsettled === number) return
    let batch = await findClosedBatch(store, issuer.name, firstUnsettled)
    // The last batch stops accepting postings on time, even while an earlier one awaits its response.
    if (draining && draining.number > firstUnsettled) await this.#drainBatch(draining.number)
    if (batch?.currencies === null) batch = await this.#totalBatch(batch)
    if (batch?.sendsTotals && listUnanswered(batch).length > 0) batch = await this.#sendTotals(batch)
    if (batch === undefined || (batch.sendsTotals && listUnanswered(batch).length > 0)) return
    await this.#confirmReversals(firstUnsettled)
    await updateOpenBatch(this.#options, (open) =>
      open.firstUnsettled === firstUnsettled ? { firstUnsettled: firstUnsettled + 1 } : undefined,
    )
  }

  /** Makes the next poll evaluate the pending reversals again. */
  scheduleConfirmation(): void {
    this.#confirmAtMs = 0
  }

  /** Abandons a scan in progress. */
  stop(): void {
    this.#isStopped = true
  }

  async #confirmReversals(lastNumber: number): Promise<void> {
    const isEnabled = this.#options.issuer.settings.confirm === 'totals' && lastNumber > 0
    this.#confirmAtMs = isEnabled ? await confirmByTotals(this.#options, lastNumber) : undefined
  }

  #updateBatch(number: number, update: Parameters<typeof updateClosedBatch>[3]) {
    return updateClosedBatch(this.#options.store, this.#options.issuer.name, number, update)
  }

  /** Resolves to true once batch `number` accepts no more postings. */
  async #drainBatch(number: number): Promise<boolean> {
    const { store, issuer } = this.#options
    const batch = await findClosedBatch(store, issuer.name, number)
    if (batch === undefined || (await isDraining(this.#options, batch))) return false
    await updateOpenBatch(this.#options, ({ draining }) =>
      draining?.number === number ? { draining: null } : undefined,
    )
    return true
  }

  async #totalBatch(closed: ClosedBatch): Promise<ClosedBatch | undefined> {
    const { store, clock } = this.#options
    const { number } = closed
    // Only on a shared store can another process hold the lease.
    const mayScan = (batch: ClosedBatch, nowMs: number): boolean =>
      batch.currencies === null && (!store.driver.isShared || isDue(batch, nowMs))
    if (!mayScan(closed, store.nowMs()) || !(await this.#drainBatch(number))) return undefined
    if (store.driver.isShared) await sleep(clock, cacheDelayMs)
    const lastSeq = await readLastSeq(store)
    // This commit also follows every posting that this node gave to the batch.
    let leased = await this.#updateBatch(number, (batch, nowMs) =>
      mayScan(batch, nowMs)
        ? { lastSeq, scanId: batch.scanId + 1, retryAtMs: nowMs + scanLeaseMs }
        : undefined,
    )
    if (leased === undefined) return undefined
    const { scanId } = leased
    const updateIfLeased = (update: (nowMs: number) => Partial<ClosedBatch>) =>
      this.#updateBatch(number, (batch, nowMs) => (batch.scanId === scanId ? update(nowMs) : undefined))
    const totalsByCurrency = await computeBatchTotals(this.#options, leased, async () => {
      if (leased && leased.retryAtMs - store.nowMs() < scanLeaseMs / 2)
        leased = await updateIfLeased((nowMs) => ({ retryAtMs: nowMs + scanLeaseMs }))
      return leased !== undefined && !this.#isStopped
    })
    if (totalsByCurrency === undefined) return undefined
    const retryAtMs = await this.#coverPendingReversals(closed, totalsByCurrency)
    const currencies = Object.fromEntries(
      totalsByCurrency
        .entries()
        .map(([currency, totals]) => [currency, { totals, messageId: null, response: null }]),
    )
    return updateIfLeased(() => ({ currencies, retryAtMs }))
  }

  /**
   * Adds the currency of each pending reversal to `totalsByCurrency`, since the host may have postings that the
   * gateway lacks. Returns the earliest time for the settlement request.
   */
  async #coverPendingReversals(batch: ClosedBatch, totalsByCurrency: Map<string, Totals>): Promise<number> {
    const { store, issuer } = this.#options
    const { confirm, quietMs } = issuer.settings
    const latestMs = store.nowMs() + maxQuietDelayMs
    const clockSteps = await readClockSteps(store)
    let sendAtMs = 0
    for await (const page of readFinancialReversals(store, issuer.name)) {
      for (const operation of page) {
        const { first, last } = getBatchRange(operation)
        if (first <= batch.number) totalsByCurrency.getOrInsertComputed(operation.currency, createEmptyTotals)
        const quietEndMs = addElapsedMs(requireReversal(operation).scheduledAtMs, quietMs, clockSteps)
        const isCovered = last <= batch.number && operation.result?.status === 'INDETERMINADA'
        if (isCovered && quietEndMs <= latestMs) sendAtMs = Math.max(sendAtMs, quietEndMs)
      }
    }
    return confirm === 'totals' && batch.cause === 'operator' ? sendAtMs : 0
  }

  /** Sends one request for each currency that has no response, and resolves to the batch with the responses. */
  async #sendTotals(closed: ClosedBatch): Promise<ClosedBatch | undefined> {
    const { store, issuer, clock, sequence } = this.#options
    if (!issuer.link.isUp || !isDue(closed, store.nowMs())) return undefined
    const { reversalTimeoutMs, minRepeatIntervalMs } = issuer.settings
    const timeoutMs = reversalTimeoutMs * Math.min(4, closed.sendCount + 1)
    const delayMs = Math.max(
      timeoutMs,
      minRepeatIntervalMs,
      computeBackoffMs(clock, closed.sendCount, backoff),
    )
    const currencies = { ...closed.currencies }
    for (const [currency, settlement] of listUnanswered(closed)) {
      // DE7 is the batch's last second, so that a host can tell which messages the totals cover.
      const messageId = settlement.messageId ?? {
        stan: formatStan(await sequence.allocateSeq()),
        transmissionTime: transmissionTime(closed.closedAtMs - 1),
      }
      currencies[currency] = { ...settlement, messageId }
    }
    const batch = await this.#updateBatch(closed.number, ({ sendCount, cause, asOfMs }, nowMs) => {
      if (sendCount !== closed.sendCount) return undefined
      // A host that closes its batch on request includes all that it has posted by then.
      const firstAsOfMs = cause === 'operator' ? nowMs : asOfMs
      const sent = { sendCount: sendCount + 1, retryAtMs: nowMs + delayMs }
      return sendCount === 0 ? { ...sent, currencies, asOfMs: firstAsOfMs } : sent
    })
    if (batch === undefined) return undefined
    await Promise.all(listUnanswered(batch).map((entry) => this.#sendCurrency(batch, entry, timeoutMs)))
    return findClosedBatch(store, issuer.name, batch.number)
  }

  async #sendCurrency(
    { number, businessDate, closedAtMs, sendCount }: ClosedBatch,
    [currency, { totals, messageId }]: [string, CurrencySettlement],
    timeoutMs: number,
  ): Promise<void> {
    const { issuer, clock, log } = this.#options
    if (messageId === null) return
    const messages = issuer.profile.settlement
    const request = messages.buildRequest(
      { batch: number, businessDate, currency, totals },
      messageId,
      closedAtMs,
    )
    const mti = sendCount > 1 ? asRepeat(request.mti) : request.mti
    const outcome = await issuer.sendPriorityMessage({ ...request, mti }, clock.monotonicMs() + timeoutMs)
    const response = outcome.kind === 'answered' ? messages.parseResponse(outcome.response) : undefined
    if (response === undefined) return
    await this.#updateBatch(number, ({ currencies }) =>
      currencies?.[currency]?.response === null
        ? { currencies: { ...currencies, [currency]: { totals, messageId, response } } }
        : undefined,
    )
    const { status, code } = response
    const fields = { issuer: issuer.name, batch: number, businessDate, currency, status, code }
    log[status === 'balanced' ? 'info' : 'warn'](fields, 'settlement response')
  }
}
