import { formatBatchName, readLastSeq } from '../../store/batch-queries.ts'
import type { ClosedBatch, OpenBatch } from '../../store/batch-records.ts'
import { type RecordName, recordTypes } from '../../store/record-types.ts'
import type { Store } from '../../store/store.ts'
import type { WriteSet } from '../../store/transaction.ts'
import type { Issuer } from '../issuer.ts'
import { type BatchAssigner, createFirstBatch } from './batch-assigner.ts'

export interface OpenBatchOptions {
  readonly store: Store
  readonly issuer: Issuer
  readonly batches: BatchAssigner
}

export interface Closure extends Pick<ClosedBatch, 'cause' | 'sendsTotals' | 'closedAtMs'> {
  /** Of the batch that opens. */
  readonly nextDate: string
  /** Replaces the date of a batch that has spanned several days. */
  readonly businessDate?: string
  /** Defaults to `closedAtMs`. */
  readonly asOfMs?: number
  readonly hostMessageId?: string
  /** Of the batch that opens. Defaults to that of the one that closes. */
  readonly awaitsHostCutover?: boolean
}

/** Every node reads the open batch within this time. */
export const cacheDelayMs = 300

/**
 * Nodes use sequence numbers out of order, and most reversals follow their originals closely. A batch's scan starts
 * this far back, which spares those a `latePosting` record.
 */
export const seqOverlap = 20_000

/** A whole second that every node learns of in advance, so that DE7 alone shows the batch of each message. */
export const selectClosingTimeMs = (nowMs: number): number => Math.ceil((nowMs + cacheDelayMs) / 1000) * 1000

/** Runs `execute` in a transaction on the issuer's open batch, and then refreshes this node's copy of it. */
async function transactOnOpenBatch<Result>(
  { store, issuer, batches }: OpenBatchOptions,
  execute: (open: OpenBatch, name: RecordName<OpenBatch>, nowMs: number) => WriteSet<Result>,
): Promise<Result> {
  const name = recordTypes.openBatch.formatName(issuer.name)
  const result = await store.transact({ records: [name] }, (rows, nowMs) =>
    execute(rows.record(name)?.value ?? createFirstBatch(issuer.calendar.findDay(nowMs).date), name, nowMs),
  )
  await batches.refresh()
  return result
}

/** Closes the issuer's open batch and opens the next, unless `decide` returns undefined. */
export async function closeBatch(
  options: OpenBatchOptions,
  decide: (open: OpenBatch, nowMs: number) => Closure | undefined,
): Promise<ClosedBatch | undefined> {
  const firstSeq = Math.max(0, (await readLastSeq(options.store)) - seqOverlap)
  return transactOnOpenBatch(options, (open, name, nowMs) => {
    const closure = decide(open, nowMs)
    if (closure === undefined) return { result: undefined }
    const { cause, closedAtMs, businessDate = open.businessDate } = closure
    const identity = {
      number: open.number,
      businessDate,
      firstSeq: open.firstSeq,
      lateBelowSeq: open.lateBelowSeq,
    }
    const closed: ClosedBatch = {
      ...identity,
      openedAtMs: open.openedAtMs,
      closedAtMs,
      lastSeq: null,
      partialTotals: open.partialTotals,
      cause,
      hostMessageId: closure.hostMessageId ?? null,
      sendsTotals: closure.sendsTotals || open.isSettlementRequested === true,
      asOfMs: closure.asOfMs ?? closedAtMs,
      scanId: 0,
      retryAtMs: 0,
      sendCount: 0,
      currencies: null,
    }
    const isHostCutover = cause === 'hostCutover' || cause === 'hostDate'
    const next: OpenBatch = {
      number: open.number + 1,
      businessDate: closure.nextDate,
      firstSeq,
      openedAtMs: closedAtMs,
      isHostDated: open.isHostDated || isHostCutover,
      draining: identity,
      firstUnsettled: open.firstUnsettled,
      confirmsByTotals: open.confirmsByTotals,
      awaitsHostCutover: closure.awaitsHostCutover ?? open.awaitsHostCutover,
      hostCutoverAtMs: isHostCutover ? closedAtMs : open.hostCutoverAtMs,
      hostCutoverMessageId: open.hostCutoverMessageId,
    }
    const records = [
      { name, value: next },
      { name: formatBatchName(options.issuer.name, open.number), value: closed },
    ]
    return { result: closed, records }
  })
}

/** Applies `update` to a closed batch. Resolves to undefined, and writes nothing, if `update` returns undefined. */
export function updateClosedBatch(
  store: Store,
  issuer: string,
  number: number,
  update: (batch: ClosedBatch, nowMs: number) => Partial<ClosedBatch> | undefined,
): Promise<ClosedBatch | undefined> {
  const name = formatBatchName(issuer, number)
  return store.transact({ records: [name] }, (rows, nowMs) => {
    const stored = rows.record(name)?.value
    const changes = stored && update(stored, nowMs)
    const value = changes && stored && { ...stored, ...changes }
    return { result: value, records: value ? [{ name, value }] : [] }
  })
}

/** Like `updateClosedBatch`, for the open batch. */
export function updateOpenBatch(
  options: OpenBatchOptions,
  update: (open: OpenBatch) => Partial<OpenBatch> | undefined,
): Promise<void> {
  return transactOnOpenBatch(options, (open, name) => {
    const changes = update(open)
    return { result: undefined, records: changes ? [{ name, value: { ...open, ...changes } }] : [] }
  })
}
