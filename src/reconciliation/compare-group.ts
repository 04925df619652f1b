import { changesOriginalBalance, isAmendment } from '../domain/balances.ts'
import {
  findOriginal,
  getApprovedMinor,
  hasPendingReversal,
  isPartialReversal,
  type Operation,
} from '../domain/operation.ts'
import { maySendReversal } from '../domain/partial-reversal.ts'
import { changesAuthorizedAmount, type Effect, listAuthorizedAmounts } from './authorized-amounts.ts'
import {
  type Coverage,
  compareWithStatementRow,
  getEarliestArrivalMs,
  hasReversalResponseBy,
  matchesCurrency,
  mayPrecedeEnd,
  type ReconciliationResult,
} from './compare-row.ts'
import type { StatementRow } from './statement-table.ts'

/** An original with all its follow-ups, and their rows in one statement. */
export interface GroupContext {
  readonly operations: readonly Operation[]
  readonly coverage: Coverage
  findRow(operation: Operation): StatementRow | undefined
}

export interface GroupResult extends ReconciliationResult {
  /** Replaces the operation's row as evidence, where that row does not show the outstanding amount. */
  readonly effectiveRow?: StatementRow
  /** Another row on whose amount the confirmation depends. */
  readonly supportingRrn?: string
}

/** The row of an amendment or an increment may be zero while it is in effect. */
export const isShownByOriginal = (operation: Operation): boolean =>
  isAmendment(operation) || operation.kind === 'INCREMENTO'

/** True if other operations of the group can change `rowResult`, which `compareWithStatementRow` returned from `row` alone. */
export function dependsOnGroup(
  operation: Operation,
  row: StatementRow | undefined,
  rowResult: ReconciliationResult,
): boolean {
  if (isShownByOriginal(operation) || isPartialReversal(operation) || operation.totals !== null) return true
  if (rowResult.difference !== undefined || rowResult.action === 'confirm') return true
  return Boolean(row?.amountMinor) && (operation.state === 'ANULADA' || operation.capturedMinor !== null)
}

/** As `compareWithStatementRow`, allowing for the follow-ups in `context`. */
export function compareInGroup(operation: Operation, context: GroupContext): GroupResult {
  if (isPartialReversal(operation)) return comparePartialReversal(operation, context)
  const { coverage } = context
  const isReversed = mayBeReversed(operation, coverage)
  const row = context.findRow(operation)
  const rowResult = compareWithStatementRow(operation, row, coverage)
  if (isReversed && isShownByOriginal(operation))
    return compareAmendmentReversal(operation, rowResult, context)
  if (isReversed) {
    // The row may be zero only because of a void or a capture, whose pending reversal would restore the amount.
    const mayBeRestored = findFollowUps(operation, context).some((each) => {
      const isUnanswered = hasPendingReversal(each) && !hasReversalResponseBy(each, coverage.toMs)
      return isListedDespiteReversal(each, context) || (isUnanswered && changesOriginalBalance(each))
    })
    return rowResult.action === 'confirm' && mayBeRestored ? { waitReason: 'amendment_pending' } : rowResult
  }
  if (operation.result?.status !== 'APROBADA') return rowResult
  if (isShownByOriginal(operation))
    return isValidAmendmentRow(operation, context) ? {} : { difference: 'differs' }

  const getFollowUpEffect = (followUp: Operation): Effect => getEffect(followUp, coverage)
  if (findFollowUps(operation, context).every((each) => getFollowUpEffect(each) === 'none')) return rowResult
  const amountMinor = row?.amountMinor ?? 0
  // A pre-authorization may stay listed in full beside its captures.
  const getEffectWithoutCaptures = (each: Operation): Effect =>
    each.isNonFinalCapture ? 'none' : getFollowUpEffect(each)
  const isExpected = [getFollowUpEffect, getEffectWithoutCaptures].some((each) =>
    getExpectedAmounts(operation, context, each).has(amountMinor),
  )
  if (!isExpected) return row === undefined ? rowResult : { difference: 'amended' }
  return row && amountMinor > 0 && !matchesCurrency(operation, row) ? { difference: 'differs' } : {}
}

/** True for a capture that still has a balance, even if its reversal was confirmed: the host may have posted it late. */
const isListedDespiteReversal = (followUp: Operation, context: GroupContext): boolean =>
  followUp.kind === 'CAPTURA' && followUp.reversal !== null && Boolean(context.findRow(followUp)?.amountMinor)

/** An amendment's own row can be zero while it is in effect, so the amended operation's row decides. */
function compareAmendmentReversal(
  amendment: Operation,
  rowResult: ReconciliationResult,
  context: GroupContext,
): GroupResult {
  const ownRow = context.findRow(amendment)
  if (ownRow?.amountMinor) return rowResult
  const amended = findOriginal(context.operations, amendment)
  const amendedRow = amended && context.findRow(amended)
  const inconclusive: ReconciliationResult =
    rowResult.action === 'confirm' ? { waitReason: 'amended_row' } : rowResult
  const compareAsOutstanding = (row: StatementRow, amendedMinor: number): GroupResult => {
    const effectiveRow = { ...row, amountMinor: amendment.amountMinor || amendedMinor }
    return { ...compareWithStatementRow(amendment, effectiveRow, context.coverage), effectiveRow }
  }
  if (amended === undefined) return inconclusive
  if (amendedRow === undefined) {
    // The host lists an amendment that its reversal did not find, so the amendment arrived later.
    const isLate = ownRow !== undefined && amendment.assignment?.reversalStatus === 'notFound'
    return isLate ? compareAsOutstanding(ownRow, getApprovedMinor(amended)) : inconclusive
  }
  if (!matchesCurrency(amended, amendedRow)) return inconclusive

  const getAmountsIf = (effect: Effect): Set<number> =>
    getExpectedAmounts(amended, context, (each) =>
      each.seq === amendment.seq ? effect : getEffect(each, context.coverage),
    )
  const amountsWithout = getAmountsIf('none')
  const matchesWithout = amountsWithout.has(amendedRow.amountMinor)
  const amountsWith = getAmountsIf('certain')
  const matchesWith = amountsWith.has(amendedRow.amountMinor)
  const wasPosted = amendment.observedResponse === 'approval' || ownRow !== undefined
  const mayHaveFailed = wasPosted && hasPendingReversal(amendment)
  if (matchesWithout) {
    // As when a later amendment supersedes it.
    const changesNothing =
      amountsWithout.isSubsetOf(amountsWith) &&
      (amountsWithout.size === 1 || amountsWith.isSubsetOf(amountsWithout))
    const isCaptured = findFollowUps(amended, context).some(
      (each) =>
        each.kind === 'CAPTURA' && !each.isNonFinalCapture && getEffect(each, context.coverage) === 'certain',
    )
    const isClosedHold = (amendment.kind === 'INCREMENTO' || isCaptured) && amendedRow.amountMinor === 0
    if (!matchesWith || changesNothing || isClosedHold) return { ...rowResult, supportingRrn: amendedRow.rrn }
    // If only the failure of a pending reversal explains the row, each candidate is sent again.
    const amountsIfAllReversed = getExpectedAmounts(amended, context, (each) =>
      hasPendingReversal(each) && hasReversalResponseBy(each, context.coverage.toMs)
        ? 'none'
        : getEffect(each, context.coverage),
    )
    if (!mayHaveFailed || amountsIfAllReversed.has(amendedRow.amountMinor)) return inconclusive
  }
  // An indeterminate amendment may have been posted for another amount, as by a partial approval.
  if (!matchesWith && !(mayHaveFailed && amendment.result?.status === 'INDETERMINADA')) return inconclusive
  // A file that omits a capture also omits its deduction from the hold, which would look like an increment.
  const omitsCapture = findFollowUps(amended, context).some(
    (each) =>
      each.isNonFinalCapture && getEffect(each, context.coverage) === 'certain' && !context.findRow(each),
  )
  return omitsCapture ? inconclusive : compareAsOutstanding(amendedRow, getApprovedMinor(amended))
}

/** A partial reversal has no row. Its original's row shows whether its amount is still outstanding. */
function comparePartialReversal(partial: Operation, context: GroupContext): GroupResult {
  const original = findOriginal(context.operations, partial)
  // A later reversal of the same original confirms this one.
  if (original === undefined || !maySendReversal(context.operations, partial)) return {}
  const row = context.findRow(original)
  if (row === undefined || !matchesCurrency(original, row)) return { waitReason: 'amended_row' }
  if (findFollowUps(original, context).some((each) => isListedDespiteReversal(each, context)))
    return { waitReason: 'amendment_pending' }
  const matchesIf = (effect: Effect): boolean =>
    getExpectedAmounts(original, context, (each) => {
      const isEarlier =
        each.originalId === original.id &&
        isPartialReversal(each) &&
        Number(each.adjustmentIndex) <= Number(partial.adjustmentIndex)
      // The remainder is absolute, so it also applies every earlier partial reversal.
      if (isEarlier && effect === 'certain') return effect
      return each.seq === partial.seq ? effect : getEffect(each, context.coverage)
    }).has(row.amountMinor)
  const [isApplied, isUnapplied] = [matchesIf('certain'), matchesIf('none')]
  if (isApplied === isUnapplied && !(isApplied && row.amountMinor === 0)) return { waitReason: 'amended_row' }
  const effectiveRow = { ...row, amountMinor: isApplied ? 0 : partial.amountMinor }
  return {
    ...compareWithStatementRow(partial, effectiveRow, context.coverage),
    effectiveRow,
    supportingRrn: row.rrn,
  }
}

/** The row may be absent or zero, or show the amendment's amount or the change that it made. */
function isValidAmendmentRow(amendment: Operation, context: GroupContext): boolean {
  const row = context.findRow(amendment)
  if (row === undefined || row.amountMinor === 0) return true
  const amended = findOriginal(context.operations, amendment)
  const previous = amended ? [amended, ...findFollowUps(amended, context)] : []
  const changes = previous.map((each) => Math.abs(getAmendedMinor(amendment) - getApprovedMinor(each)))
  return (
    matchesCurrency(amendment, row) && [getApprovedMinor(amendment), ...changes].includes(row.amountMinor)
  )
}

/** Every amount that the row of `operation` can correctly show. A missing row counts as zero. */
function getExpectedAmounts(
  operation: Operation,
  context: GroupContext,
  getFollowUpEffect: (followUp: Operation) => Effect,
): Set<number> {
  if (hasReversalResponseBy(operation, context.coverage.toMs)) return new Set([0])
  const followUps = findFollowUps(operation, context).filter((each) => getFollowUpEffect(each) !== 'none')
  const isCertain = (followUp: Operation): boolean => getFollowUpEffect(followUp) === 'certain'
  const captures = followUps.filter(({ kind, isNonFinalCapture }) => kind === 'CAPTURA' && !isNonFinalCapture)
  // A pre-authorization may stay listed beside its capture. A purchase that did so would be a double charge.
  if (operation.kind === 'COMPRA' && captures.some(isCertain)) return new Set([0])

  const amendments = followUps.filter(isAmendment)
  const hasOwnAmount = (amendment: Operation): boolean => Boolean(context.findRow(amendment)?.amountMinor)
  const amounts = new Set(captures.length > 0 || mayBeReversed(operation, context.coverage) ? [0] : [])
  // Where amendments are listed with their own amounts, the amended row keeps its own too.
  if (amendments.filter(isCertain).every(hasOwnAmount)) {
    const changes = followUps.filter(
      (each) => changesAuthorizedAmount(each) && !(each.kind === 'INCREMENTO' && hasOwnAmount(each)),
    )
    for (const amountMinor of listAuthorizedAmounts(
      operation,
      changes,
      context.operations,
      getFollowUpEffect,
    ))
      amounts.add(amountMinor)
  }
  if (amendments.some(hasOwnAmount)) return amounts
  if (amendments.some((each) => each.kind === 'ANULACION' && isCertain(each))) return amounts.add(0)
  for (const [index, amendment] of amendments.entries()) {
    const isSuperseded = amendments
      .slice(index + 1)
      .some((later) => isCertain(later) && !mayOvertake(later, amendment))
    if (!isSuperseded || amendment.kind === 'ANULACION') amounts.add(getAmendedMinor(amendment))
  }
  return amounts
}

/** The issuer may have posted an earlier copy of the advice `later` first, without acknowledging that copy. */
const mayOvertake = (later: Operation, earlier: Operation): boolean =>
  getEarliestArrivalMs(later) < earlier.attemptedAtMs

function getEffect(followUp: Operation, coverage: Coverage): Effect {
  const { result, reversal, createdAtMs, attemptedAtMs } = followUp
  const isRejected = result?.status === 'RECHAZADA' || result?.status === 'NO_ENVIADA'
  if ((isRejected && reversal === null) || !mayPrecedeEnd(createdAtMs, coverage)) return 'none'
  if (isPartialReversal(followUp))
    return !hasPendingReversal(followUp) &&
      hasReversalResponseBy(followUp, coverage.toMs - coverage.listedRowSkewMs)
      ? 'certain'
      : 'possible'
  // If the issuer did not apply the reversal, that is the follow-up's difference and not its original's.
  if (mayBeReversed(followUp, coverage)) {
    return (reversal?.confirmedAtMs ?? Infinity) <= coverage.toMs - coverage.skewMs ? 'none' : 'possible'
  }
  const isApprovedInTime =
    result?.status === 'APROBADA' &&
    attemptedAtMs + result.latencyMs <= coverage.toMs - coverage.listedRowSkewMs
  return isApprovedInTime ? 'certain' : 'possible'
}

const mayBeReversed = ({ reversal }: Operation, coverage: Coverage): boolean =>
  reversal !== null && mayPrecedeEnd(reversal.scheduledAtMs, coverage)

/** The amount of the amended operation once `amendment` is in effect. */
const getAmendedMinor = (amendment: Operation): number =>
  amendment.kind === 'ANULACION' ? 0 : (amendment.result?.approvedMinor ?? amendment.amountMinor)

/** The follow-ups that change the row of `original`, oldest first. */
function findFollowUps(original: Operation, { operations }: GroupContext): Operation[] {
  const byArrival = operations
    .filter(
      (each) =>
        each.originalId === original.id && (changesOriginalBalance(each) || changesAuthorizedAmount(each)),
    )
    .sort((a, b) => a.attemptedAtMs - b.attemptedAtMs || a.seq - b.seq)
  // A message that waited to be read or sent may have arrived before one that the host approved first.
  const byApproval = byArrival
    .filter(({ adjustmentIndex }) => adjustmentIndex !== null)
    .sort((a, b) => Number(a.adjustmentIndex) - Number(b.adjustmentIndex))
  return byArrival.map((each) => (each.adjustmentIndex === null ? each : (byApproval.shift() as Operation)))
}
