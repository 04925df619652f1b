/** A credit is a refund, and a debit a sale. The order is part of the stored format. */
export const postingTypes = ['credit', 'debitReversal', 'debit', 'creditReversal'] as const

export type PostingType = (typeof postingTypes)[number]

export interface Sum {
  count: number
  amountMinor: number
}

/** The totals of one currency. */
export type Totals = Record<PostingType, Sum>

/** Totals less their reversals. Debits and credits stay apart, so that an error in one cannot offset the other. */
export interface NetTotals {
  readonly debitCount: number
  readonly debitMinor: number
  readonly creditCount: number
  readonly creditMinor: number
}

/** One change that an operation makes to a batch's totals. */
export interface Posting extends Readonly<Sum> {
  readonly batch: number
  readonly businessDate: string
  readonly type: PostingType
  /** The `scanId` of the scan that included it in the totals; 0 if none has recorded that. */
  readonly scanId: number
  /** It was given a `latePosting` record, and partial totals skip it. */
  readonly isLate: boolean
}

/** An operation's business date, its batches and its postings. */
export interface BatchAssignment {
  /** YYYY-MM-DD. */
  readonly businessDate: string
  readonly batch: number
  /** The earliest batch in which the host may have counted the request: the oldest that it had not yet totalled. */
  readonly earliestBatch: number
  /** The batch in which the latest request or reversal was sent. */
  readonly sentBatch: number
  /** The batch of the latest response to the reversal. */
  readonly latestBatch: number
  /** The business date in the response to the latest message. */
  readonly hostDate: string | null
  /** The strongest response to the reversal in any cycle. */
  readonly reversalStatus: 'none' | 'notFound' | 'accepted'
  readonly postings: readonly Posting[]
}

/** The host's balance status on the totals of one currency. */
export interface SettlementResponse {
  readonly status: 'balanced' | 'unbalanced' | 'error'
  readonly code: string | null
  /** Null if the host sent none, or an incomplete or inconsistent set. */
  readonly hostTotals: Totals | null
}

export const zeroNetTotals: NetTotals = { debitCount: 0, debitMinor: 0, creditCount: 0, creditMinor: 0 }

export const createEmptyTotals = (): Totals =>
  Object.fromEntries(postingTypes.map((type) => [type, { count: 0, amountMinor: 0 }])) as Totals

export function addPosting(totals: Totals, type: PostingType, { count, amountMinor }: Sum): void {
  totals[type].count += count
  totals[type].amountMinor += amountMinor
}

export const toNetTotals = ({ debit, debitReversal, credit, creditReversal }: Totals): NetTotals => ({
  debitCount: debit.count - debitReversal.count,
  debitMinor: debit.amountMinor - debitReversal.amountMinor,
  creditCount: credit.count - creditReversal.count,
  creditMinor: credit.amountMinor - creditReversal.amountMinor,
})

/** `a + sign * b`. */
export const addNetTotals = (a: NetTotals, b: NetTotals, sign: 1 | -1 = 1): NetTotals => ({
  debitCount: a.debitCount + sign * b.debitCount,
  debitMinor: a.debitMinor + sign * b.debitMinor,
  creditCount: a.creditCount + sign * b.creditCount,
  creditMinor: a.creditMinor + sign * b.creditMinor,
})

export const isZeroNet = (net: NetTotals): boolean => Object.values(net).every((value) => value === 0)

/** Credits less debits, as the net settlement amount is signed. */
export function computeNetMinor(totals: Totals): number {
  const { creditMinor, debitMinor } = toNetTotals(totals)
  return creditMinor - debitMinor
}

export const subtractTotals = (a: Totals, b: Totals): NetTotals =>
  addNetTotals(toNetTotals(a), toNetTotals(b), -1)

/** The host's net totals less the gateway's `totals`; null if the response does not show the difference. */
export function computeDifference(
  totals: Totals,
  { status, hostTotals }: SettlementResponse,
): NetTotals | null {
  if (status === 'error') return null
  if (hostTotals === null) return status === 'balanced' ? zeroNetTotals : null
  const isEcho = postingTypes.every(
    (type) =>
      hostTotals[type].count === totals[type].count &&
      hostTotals[type].amountMinor === totals[type].amountMinor,
  )
  // A host that reports a mismatch and returns the request's totals has not sent its own.
  return isEcho && status === 'unbalanced' ? null : subtractTotals(hostTotals, totals)
}
