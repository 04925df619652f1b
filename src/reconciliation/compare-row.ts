import { addElapsedMs, type ClockStep } from '../domain/clock-steps.ts'
import { noCurrency } from '../domain/money.ts'
import {
  getApprovedMinor,
  hasPendingReversal,
  isAdvice,
  type Operation,
  type Reversal,
} from '../domain/operation.ts'
import type { DifferenceKind } from './difference.ts'
import type { StatementRow } from './statement-table.ts'
import type { WaitReason } from './wait-reasons.ts'

/** A statement lists the operations that the issuer received in this period, with their amounts at `toMs`. */
export interface Coverage {
  readonly fromMs: number
  readonly toMs: number
  /**
   * The maximum offset of the issuer's clock, in either direction. A missing row within this of either end is no
   * evidence.
   */
  readonly skewMs: number
  /** The skew that is allowed before a listed amount counts as a difference. */
  readonly listedRowSkewMs: number
  readonly quietMs: number
  /** These do not count towards `quietMs`. */
  readonly clockSteps: readonly ClockStep[]
  /** A file cannot list what was sent after it was written, whatever period it is said to cover. */
  readonly writtenAtMs: number
}

/** A `toMs` at most this far in the future is a rounded current time, or comes from another machine's clock. */
const futureToleranceMs = 300_000

/** A statement cannot cover the future. If `toMs` is well after `nowMs`, the statement ends at `writtenAtMs`. */
export function getStatementEndMs(toMs: number, writtenAtMs: number, nowMs: number): number {
  return Math.min(toMs, nowMs, toMs > nowMs + futureToleranceMs ? writtenAtMs : toMs)
}

export interface ReconciliationResult {
  readonly difference?: DifferenceKind
  /** True if every complete statement lists the operation, and this one does not. */
  readonly isApprovalMissing?: true
  /** The change that the statement justifies to the operation's reversal. */
  readonly action?: 'confirm' | 'reopen' | 'flag'
  /** Why the statement cannot confirm a pending reversal. */
  readonly waitReason?: WaitReason
}

const noDifference: ReconciliationResult = {}

/** Compares an operation, as it was when the statement ended, with its row or its lack of one. */
export function compareWithStatementRow(
  operation: Operation,
  row: StatementRow | undefined,
  coverage: Coverage,
): ReconciliationResult {
  const { result, reversal } = operation
  const outstandingMinor = row?.amountMinor ?? 0
  // An operation in flight ends approved or reversed, and is compared then.
  if (result === null) return noDifference
  if (reversal !== null && mayPrecedeEnd(reversal.scheduledAtMs, coverage)) {
    return compareReversal(operation, reversal, row, coverage)
  }
  if (result.status === 'INDETERMINADA')
    return hasPendingReversal(operation) ? { waitReason: 'unanswered' } : noDifference
  if (result.status !== 'APROBADA')
    return outstandingMinor > 0 && !reversal ? { difference: 'declined' } : noDifference

  if (row !== undefined && outstandingMinor > 0) {
    const isEqual = matchesCurrency(operation, row) && outstandingMinor === getApprovedMinor(operation)
    return isEqual ? noDifference : { difference: 'differs' }
  }
  // A capture replaces its pre-authorization.
  if (getApprovedMinor(operation) === 0 || operation.state === 'CAPTURADA') return noDifference
  const skewMs = row === undefined ? coverage.skewMs : coverage.listedRowSkewMs
  if (operation.attemptedAtMs + result.latencyMs > coverage.toMs - skewMs) return noDifference
  if (row !== undefined) return { difference: 'differs' }
  return followsStart(operation, coverage) ? { difference: 'missing', isApprovalMissing: true } : noDifference
}

function compareReversal(
  operation: Operation,
  { state, failedCycleCount, scheduledAtMs }: Reversal,
  row: StatementRow | undefined,
  coverage: Coverage,
): ReconciliationResult {
  const hasResponseBeforeEnd = (marginMs: number): boolean =>
    hasReversalResponseBy(operation, coverage.toMs - marginMs)
  const isOutstanding = row !== undefined && row.amountMinor > 0
  if (isOutstanding && hasResponseBeforeEnd(coverage.listedRowSkewMs))
    return { difference: 'reversed', action: 'reopen' }
  if (state === 'REVERSADA') return noDifference
  // An earlier cycle has failed, and the statement predates the current cycle's response.
  if (isOutstanding && failedCycleCount > 0) return { difference: 'reversed', waitReason: 'unanswered' }
  if (row === undefined && !followsStart(operation, coverage)) return { waitReason: 'uncovered' }
  if (row === undefined && operation.attemptedAtMs > coverage.writtenAtMs) return { waitReason: 'stale' }
  if (isOutstanding || !hasResponseBeforeEnd(0)) return { waitReason: 'unanswered' }
  // A row of zero is the issuer's own record, whatever its clock says.
  if (row !== undefined) return { action: 'confirm' }

  if (operation.observedResponse === 'approval') {
    if (!hasResponseBeforeEnd(coverage.skewMs)) return { waitReason: 'boundary' }
    return state === 'DISCREPANCIA' ? { difference: 'missing' } : { difference: 'missing', action: 'flag' }
  }
  const gracePeriodEndMs = addElapsedMs(scheduledAtMs, coverage.quietMs, coverage.clockSteps)
  if (gracePeriodEndMs > coverage.toMs) return { waitReason: 'quiet' }
  if (gracePeriodEndMs > coverage.writtenAtMs) return { waitReason: 'stale' }
  return hasResponseBeforeEnd(coverage.skewMs) && precedesEnd(gracePeriodEndMs, coverage)
    ? { action: 'confirm' }
    : { waitReason: 'boundary' }
}

export const matchesCurrency = ({ currency }: Operation, row: StatementRow): boolean =>
  row.currency === currency || currency === noCurrency

/** A reversal that an operator resolved may have no response. */
export const hasReversalResponseBy = ({ reversal }: Operation, atMs: number): boolean =>
  (reversal?.response?.atMs ?? reversal?.confirmedAtMs ?? Infinity) <= atMs

const precedesEnd = (atMs: number, { toMs, skewMs }: Coverage): boolean => atMs <= toMs - skewMs

export const mayPrecedeEnd = (atMs: number, { toMs, skewMs }: Coverage): boolean => atMs <= toMs + skewMs

/** Only an advice can have reached the issuer before its last attempt. */
export const getEarliestArrivalMs = (operation: Operation): number =>
  isAdvice(operation) ? operation.createdAtMs : operation.attemptedAtMs

const followsStart = (operation: Operation, { fromMs, skewMs }: Coverage): boolean =>
  getEarliestArrivalMs(operation) >= fromMs + skewMs
