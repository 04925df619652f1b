import type { Posting } from '../domain/batch.ts'
import type { Kind } from '../domain/operation.ts'
import { type StoredPostings, unpackPosting } from './batch-mapper.ts'
import type { BatchIdentity, ClosedBatch } from './batch-records.ts'
import type { Driver } from './driver.ts'
import { QueryExecutor } from './query-executor.ts'
import { recordTypes } from './record-types.ts'
import { postingsIndex } from './row-mapper.ts'
import type { Store } from './store.ts'

/** The values of a posting's operation that totals are grouped by. */
export interface PostingSource {
  readonly seq: number
  readonly client: string
  readonly currency: string
  readonly kind: Kind
  readonly isFinancial: boolean
}

/** `index` is the posting's index in its operation. */
export type PostingVisitor = (posting: Posting, source: PostingSource, index: number) => void

interface SeqRange {
  readonly firstSeq: number
  readonly lastSeq: number
}

export const isInRange = (seq: number, { firstSeq, lastSeq }: SeqRange): boolean =>
  seq >= firstSeq && seq <= lastSeq

const scanPageSize = 2000
const recordPageSize = 250

/** Sorts in numeric order. */
const formatNumber = (number: number): string => String(number).padStart(10, '0')

export const formatBatchName = (issuer: string, number: number) =>
  recordTypes.closedBatch.formatName(`${issuer}/${formatNumber(number)}`)

export const selectLatePostings = (issuer: string, batch: number) =>
  recordTypes.latePosting.selectSegment(`${issuer}/${formatNumber(batch)}`)

/** The record by which a scan of `batch` finds the posting at `index` of operation `seq`. */
export const createLatePostingRecord = (issuer: string, batch: number, seq: number, index: number) => ({
  name: selectLatePostings(issuer, batch).formatName(`${seq}/${index}`),
  value: { seq, index },
})

export async function findClosedBatch(store: Store, issuer: string, number: number) {
  return (await store.queries.findRecord(formatBatchName(issuer, number)))?.value
}

/** The last `limit` closed batches of `issuer`, newest first. */
export async function listClosedBatches(store: Store, issuer: string, limit: number): Promise<ClosedBatch[]> {
  const { prefix } = recordTypes.closedBatch.selectSegment(issuer)
  return (await store.queries.paginated.listLastRecords(prefix, limit)).map(({ value }) => value)
}

export async function readLastSeq({ driver }: Store): Promise<number> {
  const sql = 'SELECT max(seq) FROM operations'
  return (await new QueryExecutor(driver).selectRows<[number | null]>(sql, []))[0]?.[0] ?? 0
}

/** Whether a request that was created before `beforeMs`, or is numbered below `belowSeq`, awaits a response from `issuer`. */
export async function hasRequestInFlight(
  { driver }: Store,
  issuer: string,
  { beforeMs = 0, belowSeq = 0 }: { beforeMs?: number; belowSeq?: number },
): Promise<boolean> {
  const sql = `SELECT seq FROM operations
    WHERE state = 'EN_VUELO' AND issuer = ? AND due_at IS NOT NULL AND (created_at < ? OR seq < ?) LIMIT 1`
  return (await new QueryExecutor(driver).selectRows(sql, [issuer, beforeMs, belowSeq])).length > 0
}

/**
 * Passes each posting of batch `number` in a range of operations to `visit`, other than the late ones unless
 * `includesLate` is set. After each page, yields its last `seq`.
 */
export async function* scanPostingRange(
  { driver }: Store,
  issuer: string,
  number: number,
  { firstSeq, lastSeq }: SeqRange,
  visit: PostingVisitor,
  includesLate = false,
): AsyncGenerator<number> {
  const readPage = (afterSeq: number) => readPostingsPage(driver, issuer, afterSeq, lastSeq)
  let page = await readPage(firstSeq - 1)
  while (page.lastSeq !== null) {
    // The database reads the next page while this one is added up.
    const nextPage = readPage(page.lastSeq)
    nextPage.catch(() => {})
    for (const [seq, client, stored] of JSON.parse(`[${page.json}]`) as [number, string, StoredPostings][]) {
      const [currency, kind, isFinancial] = stored
      const source = { seq, client, currency, kind, isFinancial: isFinancial === 1 }
      for (let index = 3; index < stored.length; index++) {
        const posting = unpackPosting(stored[index] as Parameters<typeof unpackPosting>[0])
        if (posting.batch === number && (includesLate || !posting.isLate)) visit(posting, source, index - 3)
      }
    }
    yield page.lastSeq
    page = await nextPage
  }
}

/**
 * Passes each posting of `batch` to `visit`, from its `seq` range and then the late ones outside it. Yields after each page.
 * It needs no `latePosting` record of an operation in its range, so those may be deleted once the batch has its totals.
 */
export async function* scanPostings(
  store: Store,
  issuer: string,
  batch: BatchIdentity & { readonly lastSeq?: number | null },
  visit: PostingVisitor,
): AsyncGenerator<unknown> {
  const range = { firstSeq: batch.firstSeq, lastSeq: batch.lastSeq ?? (await readLastSeq(store)) }
  yield* scanPostingRange(store, issuer, batch.number, range, visit, true)
  yield* scanLatePostings(store, issuer, batch.number, range, visit)
}

/** One string for the page: a row for each operation would cost more than the scan itself. */
async function readPostingsPage(driver: Driver, issuer: string, afterSeq: number, lastSeq: number) {
  const postings = driver.formatJsonElement?.('detail', postingsIndex) ?? `detail ->> ${postingsIndex}`
  const sql = `
    SELECT max(seq), string_agg('[' || seq || ',"' || client || '",' || (${postings}) || ']', ',') FILTER (WHERE issuer = ?)
    FROM (SELECT seq, client, issuer, detail FROM operations WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ${scanPageSize}) AS page`
  const [row] = await new QueryExecutor(driver).selectRowsInBackground<[number | null, string | null]>(sql, [
    issuer,
    afterSeq,
    lastSeq,
  ])
  return { lastSeq: row?.[0] ?? null, json: row?.[1] ?? '' }
}

async function* scanLatePostings(
  { queries: { paginated } }: Store,
  issuer: string,
  number: number,
  excludedRange: SeqRange,
  visit: PostingVisitor,
): AsyncGenerator<void> {
  const { prefix } = selectLatePostings(issuer, number)
  let page = await paginated.listRecords(prefix, recordPageSize)
  for (; page.length > 0; page = await paginated.listRecords(prefix, recordPageSize, page.at(-1)?.name)) {
    const included = page.filter(({ value }) => !isInRange(value.seq, excludedRange))
    const recordsBySeq = Map.groupBy(included, ({ value }) => value.seq)
    const operations = (await Array.fromAsync(paginated.readBySeqs([...recordsBySeq.keys()]))).flat()
    for (const { seq, client, currency, kind, request, assignment } of operations) {
      const source = { seq, client, currency, kind, isFinancial: !request.isAuthorizationOnly }
      for (const { value } of recordsBySeq.get(seq) ?? []) {
        const posting = assignment?.postings[value.index]
        if (posting?.batch === number && posting.isLate) visit(posting, source, value.index)
      }
    }
    yield
  }
}
