import { type BatchAssignment, type Posting, type PostingType, postingTypes } from '../domain/batch.ts'
import type { Kind, Operation } from '../domain/operation.ts'

// An operation's batch values are two elements of its stored JSON array, so that a scan for totals extracts only
// the second. The order within each is the stored format.

type StoredPosting = [
  batch: number,
  businessDate: string,
  typeIndex: number,
  count: number,
  amountMinor: number,
  scanId: number,
  isLate?: 1,
]

export type StoredPostings = [currency: string, kind: Kind, isFinancial: 0 | 1, ...postings: StoredPosting[]]

type StoredAssignment = [
  businessDate: string,
  batch: number,
  earliestBatch: number,
  sentBatch: number,
  latestBatch: number,
  reversalStatusIndex: number,
  hostDate: string | null,
]

const reversalStatuses = ['none', 'notFound', 'accepted'] as const

export const packAssignment = ({ assignment }: Operation): StoredAssignment | null =>
  assignment && [
    assignment.businessDate,
    assignment.batch,
    assignment.earliestBatch,
    assignment.sentBatch,
    assignment.latestBatch,
    reversalStatuses.indexOf(assignment.reversalStatus),
    assignment.hostDate,
  ]

export function packPostings({ assignment, currency, kind, request }: Operation): StoredPostings | null {
  if (!assignment?.postings.length) return null
  const postings = assignment.postings.map(
    ({ batch, businessDate, type, count, amountMinor, scanId, isLate }) => {
      const stored: StoredPosting = [
        batch,
        businessDate,
        postingTypes.indexOf(type),
        count,
        amountMinor,
        scanId,
      ]
      if (isLate) stored[6] = 1
      return stored
    },
  )
  return [currency, kind, request.isAuthorizationOnly ? 0 : 1, ...postings]
}

export const unpackPosting = (stored: StoredPosting): Posting => ({
  batch: stored[0],
  businessDate: stored[1],
  type: postingTypes[stored[2]] as PostingType,
  count: stored[3],
  amountMinor: stored[4],
  scanId: stored[5],
  isLate: stored[6] === 1,
})

export function unpackAssignment(
  stored: StoredAssignment | null | undefined,
  storedPostings: StoredPostings | null | undefined,
): BatchAssignment | null {
  if (!stored) return null
  return {
    businessDate: stored[0],
    batch: stored[1],
    earliestBatch: stored[2],
    sentBatch: stored[3],
    latestBatch: stored[4],
    reversalStatus: reversalStatuses[stored[5]] ?? 'none',
    hostDate: stored[6],
    postings: ((storedPostings?.slice(3) ?? []) as StoredPosting[]).map(unpackPosting),
  }
}
