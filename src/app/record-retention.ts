import { readRecordPages, writeRecords } from '../admin/record-batches.ts'
import { updateClosedBatch } from '../gateway/settlement/close-batch.ts'
import { type Clock, sleep } from '../runtime/clock.ts'
import { isInRange, selectLatePostings } from '../store/batch-queries.ts'
import { recordTypes, shedExpiryQueue } from '../store/record-types.ts'
import type { Store } from '../store/store.ts'

interface RecordRetentionOptions {
  store: Store
  clock: Clock
  signal: AbortSignal
}

const pageSize = 250
/** Leaves most commits to payments. */
const pagePauseMs = 5

/** Deletes the digests of shed messages that have expired by both the wall clock and the verified time. */
export async function pruneShedMessages({ store, clock, signal }: RecordRetentionOptions): Promise<void> {
  const verifiedMs = (await store.queries.findRecord(recordTypes.verifiedTime.name))?.value ?? 0
  const expiredAtMs = Math.min(verifiedMs, store.nowMs())
  while (!signal.aborted) {
    const names = (await store.queries.findDueRecords(shedExpiryQueue, expiredAtMs, pageSize)).map(
      ({ name }) => name,
    )
    if (names.length === 0) return
    await store.transact({ records: names }, (rows) => {
      // A message that was shed since the query has postponed its record's expiry.
      const expired = names.filter((name) => (rows.record(name)?.due?.atMs ?? Infinity) <= expiredAtMs)
      return { result: undefined, records: expired.map((name) => ({ name, value: undefined })) }
    })
    await sleep(clock, pagePauseMs)
  }
}

/**
 * Deletes the `latePosting` records within the `seq` range of each batch that has its totals. The others are the only
 * index by which a daily report finds the postings of older operations, so they are kept, like the operations.
 */
export async function pruneLatePostings(
  { store, clock, signal }: RecordRetentionOptions,
  issuer: string,
): Promise<void> {
  for (const { value: batch } of await store.queries.listRecords(
    recordTypes.closedBatch.selectSegment(issuer).prefix,
  )) {
    const { number, firstSeq, lastSeq } = batch
    if (batch.isPruned || batch.currencies === null || lastSeq === null) continue
    for await (const page of readRecordPages(store, selectLatePostings(issuer, number).prefix)) {
      if (signal.aborted) return
      const inRange = page.filter(({ value }) => isInRange(value.seq, { firstSeq, lastSeq }))
      await writeRecords(
        store,
        inRange.map(({ name }) => ({ name, value: undefined })),
      )
      await sleep(clock, pagePauseMs)
    }
    await updateClosedBatch(store, issuer, number, () => ({ isPruned: true }))
  }
}
