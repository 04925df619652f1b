import { generateId } from '../domain/identifiers.ts'
import { formatAmount } from '../domain/money.ts'
import type { Operation, Review } from '../domain/operation.ts'
import type { Clock } from '../runtime/clock.ts'
import { createAuditRecord } from '../store/audit-log.ts'
import { getLedgerCheckQueue, recordTypes, type StoredRecord } from '../store/record-types.ts'
import type { ReviewRecord } from '../store/record-values.ts'
import type { Store } from '../store/store.ts'

export interface ReviewView {
  id: string
  rrn: string
  client: string
  issuer: string
  reason: Review['reason']
  excess: string | null
  currency: string
  description: string
  createdAt: string
}

export type ReviewCategory = 'response' | 'advice'

const pageSize = 250

/** The record for a review that this change opened, to be written in the same transaction. */
export function createReviewRecords(
  clock: Clock,
  before: Operation | undefined,
  after: Operation,
  nowMs: number,
): StoredRecord<ReviewRecord>[] {
  const { review, seq, id, rrn, client, issuer, currency } = after
  if (review === null || review.reason === before?.review?.reason) return []
  const isResponse = review.reason === 'contradictory_response'
  const category: ReviewCategory = isResponse ? 'response' : 'advice'
  const name = recordTypes.review.selectSegment(category).formatName(generateId(seq, nowMs, clock.random()))
  const value = { ...review, id, rrn, client, issuer, currency, createdAtMs: nowMs }
  // A reversal has its own ledger confirmation.
  const needsLedgerCheck = isResponse && after.reversal === null
  return [
    needsLedgerCheck
      ? { name, value, due: { queue: getLedgerCheckQueue(issuer), atMs: nowMs } }
      : { name, value },
  ]
}

function describeReview({ reason, excessMinor = 0, currency, ledger }: ReviewRecord): string {
  const formatMoney = (amountMinor: number): string => `${formatAmount(amountMinor, currency)} ${currency}`
  switch (reason) {
    case 'exceeds_authorization':
      return `the advice exceeds its authorization by ${formatMoney(excessMinor)}`
    case 'exceeds_limit':
      return `the advice exceeds the client's maximum amount by ${formatMoney(excessMinor)}`
    case 'currency_not_allowed':
      return "the advice is not in one of the client's currencies"
    case 'unknown_original':
      return 'the advice names no single stored original, so it is not linked'
    case 'original_not_approved':
      return "the advice's original was declined, reversed, voided or still in progress"
    case 'contradictory_response': {
      const summary = "the issuer's second response contradicts its first"
      if (ledger === undefined) return summary
      const found = ledger.outstandingMinor === null ? 'no record' : formatMoney(ledger.outstandingMinor)
      return `${summary}; its ledger has ${found}, expected ${formatMoney(ledger.expectedMinor)}`
    }
  }
}

function toReviewView(record: ReviewRecord): ReviewView {
  const { id, rrn, client, issuer, reason, excessMinor, currency, createdAtMs } = record
  const excess = excessMinor === undefined ? null : formatAmount(excessMinor, currency)
  const createdAt = new Date(createdAtMs).toISOString()
  return { id, rrn, client, issuer, reason, excess, currency, description: describeReview(record), createdAt }
}

/** Newest first. */
export async function listReviews(
  store: Store,
  category: ReviewCategory,
  limit: number,
): Promise<ReviewView[]> {
  const records = await store.queries.paginated.listLastRecords(
    recordTypes.review.selectSegment(category).prefix,
    limit,
  )
  return records.map(({ value }) => toReviewView(value))
}

export interface ReviewSummary {
  total: number
  /** Contradictory responses first, then advices; each newest first. */
  latest: ReviewView[]
}

const summaryLength = 5

export async function summarizeReviews(store: Store): Promise<ReviewSummary> {
  const total = await store.queries.countRecords(recordTypes.review.prefix)
  if (total === 0) return { total, latest: [] }
  const responses = await listReviews(store, 'response', summaryLength)
  return { total, latest: [...responses, ...(await listReviews(store, 'advice', summaryLength))] }
}

/** Closes the reviews of operation `id` or, without one, every review of an advice. Returns their count. */
export async function closeReviews(store: Store, actor: string, id: string | undefined): Promise<number> {
  const { paginated } = store.queries
  const { prefix } = id === undefined ? recordTypes.review.selectSegment('advice') : recordTypes.review
  let closedCount = 0
  let page = await paginated.listRecords(prefix, pageSize)
  for (; page.length > 0; page = await paginated.listRecords(prefix, pageSize, page.at(-1)?.name)) {
    const closing = page.filter(({ value }) => id === undefined || value.id === id)
    await store.transact({ records: closing.map(({ name }) => name) }, (_, nowMs) => ({
      result: undefined,
      records: closing.flatMap(({ name, value }) => [
        { name, value: undefined },
        createAuditRecord(
          { actor, action: 'review close', subject: value.id, details: { reason: value.reason } },
          nowMs,
        ),
      ]),
    }))
    closedCount += closing.length
  }
  return closedCount
}
