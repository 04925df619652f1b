import type { OperationView } from '../../src/issuer-sim/index.ts'
import { isAdviceMti, type LogicalRequest } from './logical-request.ts'

/** An operation in an issuer's ledger, linked to its original, its follow-ups and its logical request. */
export interface LedgerEntry extends OperationView {
  original: LedgerEntry | undefined
  followUps: LedgerEntry[]
  request?: LogicalRequest
}

/** Whether an operation must be in effect at the issuer, based only on the responses that its caller received. */
export function getExpectedEffect({ approvedMinor, reversed, isReversalBlocked }: LogicalRequest) {
  if (reversed === 'yes') return 'none'
  if (approvedMinor === undefined) return isReversalBlocked ? 'unknown' : 'none'
  return reversed === 'unknown' ? 'unknown' : 'posted'
}

export const isExpectedPosted = ({ request }: LedgerEntry) =>
  request !== undefined && getExpectedEffect(request) === 'posted'

export const mayBePosted = ({ request }: LedgerEntry) =>
  request !== undefined && getExpectedEffect(request) !== 'none'

export const getFollowUps = (entry: LedgerEntry | undefined, ...kinds: string[]) =>
  entry?.followUps.filter((followUp) => kinds.includes(followUp.kind)) ?? []

/** The voids of `entry` and of its completions. */
export const getVoids = (entry: LedgerEntry) =>
  [entry, ...getFollowUps(entry, 'capture')].flatMap((each) => getFollowUps(each, 'void'))

const getOutstandingFollowUps = (entry: LedgerEntry | undefined, kind: string) =>
  getFollowUps(entry, kind).filter(({ standingMinor }) => standingMinor > 0)

export const sumOutstanding = (entries: LedgerEntry[]) =>
  entries.reduce((sum, entry) => sum + entry.standingMinor, 0)

/** The outstanding totals of the authorization or sale that `entry` belongs to, with all of its completions. */
export function getGroupTotals(entry: LedgerEntry) {
  if (entry.original) return getGroupTotals(entry.original)
  const operations = [entry, ...getFollowUps(entry, 'capture')]
  return {
    chargedMinor: sumOutstanding(operations.filter(({ kind }) => kind === 'purchase' || kind === 'capture')),
    refundedMinor: sumOutstanding(operations.flatMap((operation) => getFollowUps(operation, 'refund'))),
  }
}

/** A completion advice is excluded: it is posted even after its authorization was reversed. */
export const getRequestedCaptures = (entry: LedgerEntry | undefined) =>
  getOutstandingFollowUps(entry, 'capture').filter(({ mti }) => !isAdviceMti(mti))

export const isZeroBalance = (entry: LedgerEntry | undefined) =>
  !entry?.standingMinor && getRequestedCaptures(entry).length === 0

/** The values of `entry.standingMinor` that agree with the responses to the approved `entry` and its follow-ups. */
export function getAllowedAmounts(entry: LedgerEntry): number[] {
  const { kind, request } = entry
  const replacements = getFollowUps(entry, 'capture', 'void')
  if (['balance', 'void', 'adjustment'].includes(kind) || replacements.some(isExpectedPosted)) return [0]

  const adjustments = getFollowUps(entry, 'adjustment').filter(mayBePosted)
  const postedAdjustments = adjustments.filter(isExpectedPosted)
  // Of concurrent adjustments, any may have been posted last.
  const isSuperseded = (adjustment: LedgerEntry) =>
    postedAdjustments.some((later) => later.request.startedAtMs > adjustment.request.approvedAtMs)
  const amounts = adjustments.filter((each) => !isSuperseded(each)).map((each) => each.request.amountMinor)
  if (postedAdjustments.length === 0) amounts.push(request.approvedMinor)
  if (!isExpectedPosted(entry) || replacements.some(mayBePosted)) amounts.push(0)
  return amounts
}
