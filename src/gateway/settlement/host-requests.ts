import { createEmptyTotals, isZeroNet, subtractTotals, type Totals } from '../../domain/batch.ts'
import { addDays } from '../../domain/business-day.ts'
import type { Message } from '../../iso/message.ts'
import type { HostSettlementRequest } from '../../profiles/settlement-messages.ts'
import { sleep } from '../../runtime/clock.ts'
import { findClosedBatch, listClosedBatches } from '../../store/batch-queries.ts'
import type { ClosedBatch, OpenBatch } from '../../store/batch-records.ts'
import { closeBatch, updateClosedBatch, updateOpenBatch } from './close-batch.ts'
import type { SettlementOptions } from './settlement-processor.ts'

type TotalsRequest = Extract<HostSettlementRequest, { type: 'totals' }>

const searchedBatchCount = 20
/** Without a date, totals that follow the host's cutover this closely are for the batch that it closed. */
const totalsAfterCutoverMs = 3_600_000
const totalsTimeoutMs = 120_000
const pollMs = 100
const maxQueuedCount = 64

/** Responds to a host's cutover and totals, one at a time. Without a response, the host repeats its request. */
export class HostRequestHandler {
  readonly #options: SettlementOptions
  readonly #onTotalsCompared: () => void
  #queue: Promise<unknown> = Promise.resolve()
  #queuedCount = 0
  #isStopped = false

  constructor(options: SettlementOptions, onTotalsCompared: () => void) {
    this.#options = options
    this.#onTotalsCompared = onTotalsCompared
  }

  /** Returns undefined if `message` is neither a cutover nor totals. */
  handleRequest(message: Message): Promise<Message | undefined> | undefined {
    const { issuer, store } = this.#options
    const request = issuer.profile.settlement.parseHostRequest(message, store.nowMs())
    if (request === undefined) return undefined
    if (this.#queuedCount >= maxQueuedCount || this.#isStopped) return Promise.resolve(undefined)
    this.#queuedCount++
    const response = this.#queue.then(() =>
      request.type === 'cutover'
        ? this.#applyCutover(message, request)
        : this.#compareTotals(message, request),
    )
    this.#queue = response.catch(() => {}).then(() => this.#queuedCount--)
    return response
  }

  async stop(): Promise<void> {
    this.#isStopped = true
    await this.#queue
  }

  /** The message's date is that of the new business day. */
  async #applyCutover(
    message: Message,
    { businessDate, messageId }: HostSettlementRequest,
  ): Promise<Message> {
    const { store, issuer } = this.#options
    const recent = await listClosedBatches(store, issuer.name, searchedBatchCount)
    // A response with the new date may precede a cutover message that has none.
    const hasJustChangedDate = ({ awaitsHostCutover, openedAtMs }: OpenBatch): boolean =>
      store.nowMs() - openedAtMs < totalsAfterCutoverMs &&
      (recent[0]?.cause === 'hostDate' ||
        (recent[0]?.cause === 'schedule' &&
          awaitsHostCutover === false &&
          issuer.settings.cutover !== undefined))
    const isApplied = (open: OpenBatch): boolean =>
      open.hostCutoverMessageId === messageId ||
      recent.some(({ hostMessageId }) => hostMessageId === messageId) ||
      (businessDate === undefined
        ? hasJustChangedDate(open)
        : open.isHostDated && businessDate <= open.businessDate)
    const selectNextDate = (open: OpenBatch): string => {
      // The day that starts is the one on which the next 12 hours end.
      const laterDate = issuer.calendar.findDay(store.nowMs() + 12 * 3_600_000).date
      const isDateCurrent =
        recent[0]?.cause === 'schedule' && !open.isHostDated && open.businessDate >= laterDate
      return businessDate ?? (isDateCurrent ? open.businessDate : addDays(open.businessDate, 1))
    }
    const closed = await closeBatch(this.#options, (open, closedAtMs) => {
      if (isApplied(open) || open.awaitsHostCutover) return undefined
      const [{ sendsTotals }, nextDate] = [issuer, selectNextDate(open)]
      return { cause: 'hostCutover', sendsTotals, closedAtMs, nextDate, hostMessageId: messageId }
    })
    if (closed === undefined) {
      await updateOpenBatch(this.#options, (open) => {
        if (isApplied(open)) return undefined
        const dated = { businessDate: selectNextDate(open), isHostDated: true }
        return { ...dated, awaitsHostCutover: false, hostCutoverMessageId: messageId }
      })
    }
    return issuer.profile.settlement.buildCutoverResponse(message)
  }

  async #compareTotals(message: Message, request: TotalsRequest): Promise<Message | undefined> {
    const { store, issuer } = this.#options
    const messages = issuer.profile.settlement
    const { totals: hostTotals, messageId } = request
    if (hostTotals === null) return messages.buildFormatErrorResponse(message)
    const batch = await this.#waitForTotals(await this.#selectBatch(request))
    if (batch === undefined) return undefined
    const [onlyCurrency, otherCurrency] = Object.keys(batch.currencies ?? {})
    const currency = request.currency ?? (otherCurrency === undefined ? onlyCurrency : undefined)
    if (currency === undefined && otherCurrency !== undefined)
      return messages.buildFormatErrorResponse(message)

    const totals: Totals = batch.currencies?.[currency ?? '']?.totals ?? createEmptyTotals()
    const isBalanced = isZeroNet(subtractTotals(hostTotals, totals))
    const response = { status: isBalanced ? 'balanced' : 'unbalanced', code: null, hostTotals } as const
    await updateClosedBatch(store, issuer.name, batch.number, ({ currencies }) => {
      if (currency === undefined) return undefined
      const settlement = {
        messageId: null,
        ...currencies?.[currency],
        totals,
        response,
        hostMessageId: messageId,
      }
      return { currencies: { ...currencies, [currency]: settlement } }
    })
    this.#onTotalsCompared()
    return messages.buildTotalsResponse(message, totals, isBalanced)
  }

  /** The closed batch that `request` is about. If there is none, the request closes the open batch. */
  async #selectBatch({ messageId, businessDate, currency }: TotalsRequest): Promise<number | undefined> {
    const { store, issuer, batches } = this.#options
    const recent = await listClosedBatches(store, issuer.name, searchedBatchCount)
    const nowMs = store.nowMs()
    const isRepeated = (batch: ClosedBatch): boolean =>
      [batch, ...Object.values(batch.currencies ?? {})].some(
        ({ hostMessageId }) => hostMessageId === messageId,
      )
    const isPastDate =
      businessDate !== undefined && businessDate < batches.getOpenBatch(issuer, nowMs).businessDate
    const isAwaitingTotals = ({ cause, closedAtMs, currencies }: ClosedBatch): boolean =>
      cause !== 'operator' &&
      nowMs - closedAtMs < totalsAfterCutoverMs &&
      Object.entries(currencies ?? {}).every(
        ([code, { hostMessageId }]) => !hostMessageId || code !== (currency ?? code),
      )
    const batch =
      recent.find(isRepeated) ??
      (isPastDate ? recent.find((each) => each.businessDate === businessDate) : undefined) ??
      recent
        .slice(0, 1)
        .find((each) => isAwaitingTotals(each) && each.businessDate === (businessDate ?? each.businessDate))
    if (batch !== undefined) return batch.number
    const closed = await closeBatch(this.#options, (open, closedAtMs) => ({
      cause: 'hostTotals',
      sendsTotals: false,
      closedAtMs,
      nextDate: open.businessDate,
      hostMessageId: messageId,
    }))
    return closed?.number
  }

  async #waitForTotals(number: number | undefined): Promise<ClosedBatch | undefined> {
    const { store, issuer, clock } = this.#options
    const deadlineAtMs = clock.monotonicMs() + totalsTimeoutMs
    while (number !== undefined && !this.#isStopped && clock.monotonicMs() < deadlineAtMs) {
      const batch = await findClosedBatch(store, issuer.name, number)
      if (batch?.currencies) return batch
      await sleep(clock, pollMs)
    }
    return undefined
  }
}
