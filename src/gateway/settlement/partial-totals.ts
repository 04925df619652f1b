import type { Clock } from '../../runtime/clock.ts'
import { hasRequestInFlight, readLastSeq, scanPostingRange } from '../../store/batch-queries.ts'
import type { OpenBatch, PartialTotals } from '../../store/batch-records.ts'
import { TotalsAccumulator } from './batch-totals.ts'
import { type OpenBatchOptions, seqOverlap, updateOpenBatch } from './close-batch.ts'

export interface PartialTotalsOptions extends OpenBatchOptions {
  readonly clock: Clock
}

/** Time for every node to learn a new `lateBelowSeq`, or to find that its cache is too old. */
const boundaryDelayMs = 10_000
const maxSeqCountPerCommit = 100_000
/** Above this, an issuer that sends no totals by itself leaves the CPU to payments. */
const busySeqsPerMs = 2

/**
 * Adds up the open batch in the background, so that closing it scans only its latest operations. Each round raises
 * `lateBelowSeq`, waits until no node can post below it without a `latePosting` record, and adds up the range below
 * it. Each step is a conditional update of the open batch, so any node can take the next.
 */
export class PartialTotalsBuilder {
  readonly #options: PartialTotalsOptions
  #boundary = { key: '', seenAtMs: 0 }
  #previousPoll = { lastSeq: Infinity, atMs: 0 }

  constructor(options: PartialTotalsOptions) {
    this.#options = options
  }

  async poll(): Promise<void> {
    const { store, issuer, batches, clock } = this.#options
    const lastSeq = await readLastSeq(store)
    const nowMs = clock.monotonicMs()
    const previous = this.#previousPoll
    this.#previousPoll = { lastSeq, atMs: nowMs }
    if (!issuer.sendsTotals && lastSeq - previous.lastSeq > busySeqsPerMs * (nowMs - previous.atMs)) return

    const open = batches.getOpenBatch(issuer, store.nowMs())
    const { firstSeq, lateBelowSeq = firstSeq } = open
    const partial = getPartialTotals(open)
    const key = `${open.number} ${lateBelowSeq}`
    if (key !== this.#boundary.key) this.#boundary = { key, seenAtMs: nowMs }
    const { recentSeqCount = seqOverlap } = issuer.settings
    if (partial.nextSeq < partial.endSeq) await this.#addRange(open, partial)
    else if (partial.endSeq < lateBelowSeq) {
      if (nowMs - this.#boundary.seenAtMs < boundaryDelayMs) return
      // A paused node may still commit an outcome that it decided earlier, until the row has expired.
      if (!(await hasRequestInFlight(store, issuer.name, { belowSeq: lateBelowSeq })))
        await this.#update(open, { partialTotals: { ...partial, endSeq: lateBelowSeq } })
    } else if (lastSeq - lateBelowSeq >= 2 * recentSeqCount)
      await this.#update(open, { lateBelowSeq: lastSeq - recentSeqCount })
  }

  async #addRange(open: OpenBatch, partial: PartialTotals): Promise<void> {
    const { store, issuer } = this.#options
    const totals = new TotalsAccumulator(partial.totalsByCurrency)
    const range = { firstSeq: partial.nextSeq, lastSeq: partial.endSeq - 1 }
    let nextSeq = partial.endSeq
    for await (const scannedSeq of scanPostingRange(
      store,
      issuer.name,
      open.number,
      range,
      totals.addPosting,
    )) {
      if (scannedSeq - partial.nextSeq < maxSeqCountPerCommit) continue
      nextSeq = scannedSeq + 1
      break
    }
    const totalsByCurrency = Object.fromEntries(totals.byCurrency)
    await this.#update(open, { partialTotals: { ...partial, nextSeq, totalsByCurrency } })
  }

  /** Writes nothing if the batch has closed, or another node has taken a step since `seen`. */
  async #update(seen: OpenBatch, changes: Partial<OpenBatch>): Promise<void> {
    await updateOpenBatch(this.#options, (stored) =>
      formatProgress(stored) === formatProgress(seen) ? changes : undefined,
    )
  }
}

const getPartialTotals = ({ partialTotals, firstSeq }: OpenBatch): PartialTotals =>
  partialTotals ?? { nextSeq: firstSeq, endSeq: firstSeq, totalsByCurrency: {} }

const formatProgress = ({ number, lateBelowSeq, partialTotals }: OpenBatch): string =>
  [number, lateBelowSeq, partialTotals?.nextSeq, partialTotals?.endSeq].join()
