import { addNetTotals, isZeroNet, type NetTotals, zeroNetTotals } from './batch.ts'
import type { Operation } from './operation.ts'
import { requireReversal } from './reversal.ts'

// Decides whether batch totals prove a reversal. A message near a cutover may be counted in the neighbouring
// batch, and a repeated reversal takes effect in a later one, so the proof is a run of consecutive batches whose
// differences add up to zero.

/** One settled batch, in one currency. */
export interface BatchResult {
  readonly number: number
  /** The host's net totals less the gateway's; null if unknown. */
  readonly difference: NetTotals | null
  /** The host's totals include everything that it posted before this time. */
  readonly asOfMs: number
  /** The two sides closed it by their own clocks, so the host may have closed it earlier than `asOfMs`. */
  readonly isScheduled: boolean
}

/** The batches in which the host may have posted an operation or its reversal. */
export interface BatchRange {
  readonly first: number
  /** Infinity while the reversal has no response. */
  readonly last: number
}

/** Consecutive settled batches in one currency, oldest first. */
export interface BatchHistory {
  readonly results: readonly BatchResult[]
  /**
   * The sum of all differences before each batch, and after the last, as text. A run balances if the sums at its two
   * ends are equal. No sum equals one on the other side of an unknown difference.
   */
  readonly balances: readonly string[]
}

/** What could cancel the difference that one reversal's failure makes. */
export interface Offsets {
  /** That difference: the host's net amount less the gateway's. */
  readonly failureMinor: number
  /** Of the pending reversals with the same absolute `failureMinor`. One that crosses an end of a run could offset it. */
  readonly sameAmountRanges: readonly BatchRange[]
  /** Of those with the opposite sign, which could offset it inside a run. */
  readonly opposingRanges: readonly BatchRange[]
}

/** `ambiguous`: the totals balance, as they would if this reversal and an opposing one had both failed. */
export type TotalsProofStatus = 'proven' | 'unbalanced' | 'ambiguous' | 'pending'

export function getBatchRange(operation: Operation): BatchRange {
  const { assignment } = operation
  const isAnswered = requireReversal(operation).step !== 'reverse'
  return {
    first: assignment?.earliestBatch ?? 0,
    last: isAnswered ? (assignment?.latestBatch ?? 0) : Infinity,
  }
}

export function evaluateTotalsProof(
  operation: Operation,
  { results, balances }: BatchHistory,
  { failureMinor, sameAmountRanges, opposingRanges }: Offsets,
  quietMs: number,
): TotalsProofStatus {
  const { first, last } = getBatchRange(operation)
  const firstIndex = results.findIndex(({ number }) => number === first)
  const lastIndex = results.findIndex(({ number }) => number === last)
  if (firstIndex < 0 || lastIndex < 0) return 'pending'

  let isAmbiguous = false
  for (let end = lastIndex; end < results.length; end++) {
    if (!includesOriginal(results[end] as BatchResult, operation, quietMs)) continue
    for (let start = firstIndex; start >= 0; start--) {
      if (balances[start] !== balances[end + 1] || splitsBalancedRun(balances, start)) continue
      const range = { first: first - (firstIndex - start), last: last + (end - lastIndex) }
      const mayBeOffset =
        sameAmountRanges.some((other) => crossesRange(other, range)) ||
        mayHaveCountedEarly(results.slice(0, start), failureMinor)
      if (mayBeOffset) continue
      if (!opposingRanges.some((other) => overlapsRange(other, range))) return 'proven'
      isAmbiguous = true
    }
  }
  // An earlier error, or the repeat that corrected it, may have offset this reversal's failure. Only a repeat shows that.
  const startIndexes = sameAmountRanges
    .filter((other) => other.first < first && first <= other.last)
    .map((other) => firstIndex - (first - other.first))
  const isBalanced = [firstIndex, ...startIndexes].every(
    (start) => start < 0 || balances[start] === balances.at(-1),
  )
  const mayBeHidden =
    splitsBalancedRun(balances, firstIndex) || mayHaveCountedEarly(results.slice(0, firstIndex), failureMinor)
  if (!isBalanced || mayBeHidden) return 'unbalanced'
  return isAmbiguous ? 'ambiguous' : 'pending'
}

export function createBatchHistory(results: readonly BatchResult[]): BatchHistory {
  let [sum, unknownCount] = [zeroNetTotals, 0]
  const formatBalance = (): string => [unknownCount, ...Object.values(sum)].join()
  const balances = [formatBalance()]
  for (const { difference } of results) {
    if (difference === null) unknownCount++
    else sum = addNetTotals(sum, difference)
    balances.push(formatBalance())
  }
  return { results, balances }
}

/** A run that starts at `start` would include the correction of an earlier error without that error. */
function splitsBalancedRun(balances: readonly string[], start: number): boolean {
  // Every error since the sum first had this value has been corrected.
  const earlier = new Set(balances.slice(0, balances.indexOf(balances[start] as string)))
  return balances.slice(start + 1).some((balance) => earlier.has(balance))
}

/** An indeterminate request has `quietMs` to reach the host. Any other was posted before its response arrived. */
function includesOriginal(batch: BatchResult, operation: Operation, quietMs: number): boolean {
  const { result, attemptedAtMs } = operation
  const { scheduledAtMs } = requireReversal(operation)
  if (result === null || result.status === 'INDETERMINADA') return batch.asOfMs >= scheduledAtMs + quietMs
  const respondedAtMs = Math.min(scheduledAtMs, attemptedAtMs + result.latencyMs)
  return batch.asOfMs >= respondedAtMs + (batch.isScheduled ? quietMs : 0)
}

const overlapsRange = (other: BatchRange, { first, last }: BatchRange): boolean =>
  other.first <= last && first <= other.last

const crossesRange = (other: BatchRange, { first, last }: BatchRange): boolean =>
  (other.first < first && first <= other.last) || (other.first <= last && last < other.last)

/** What the host counted in the unbalanced batches just before a run is missing from it, and could hide `failureMinor`. */
function mayHaveCountedEarly(earlier: readonly BatchResult[], failureMinor: number): boolean {
  let sum = zeroNetTotals
  let mayInclude = false
  const sign = failureMinor < 0 ? -1 : 1
  // An adjustment has a count of zero.
  const mayIncludeAmount = (count: number, minor: number): boolean =>
    sign * count > 1 ? sign * minor >= sign * failureMinor : sign * count >= 0 && minor === failureMinor
  for (const { difference } of earlier.toReversed()) {
    if (difference === null || isZeroNet(difference)) break
    sum = addNetTotals(sum, difference)
    mayInclude ||=
      mayIncludeAmount(sum.debitCount, sum.debitMinor) || mayIncludeAmount(sum.creditCount, sum.creditMinor)
    if (isZeroNet(sum)) return false
  }
  return mayInclude && failureMinor !== 0
}
