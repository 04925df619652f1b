import type { Operation } from '../../src/domain/operation.ts'
import type { SimulationEnvironment } from './environment.ts'
import {
  getFollowUps,
  getGroupTotals,
  getRequestedCaptures,
  getVoids,
  isExpectedPosted,
  type LedgerEntry,
} from './ledger-entries.ts'
import {
  isAdviceMti,
  isAmendmentKind,
  isStandInDecline,
  isTip,
  type LogicalRequest,
} from './logical-request.ts'

const ledgerKinds = {
  COMPRA: 'purchase',
  PREAUTORIZACION: 'preauthorization',
  CAPTURA: 'capture',
  DEVOLUCION: 'refund',
  ANULACION: 'void',
  AJUSTE: 'adjustment',
  CONSULTA: 'balance',
  OTRA: 'other',
  INCREMENTO: 'increment',
  VERIFICACION: 'verification',
}

const isDebit = (request: LogicalRequest) =>
  ['COMPRA', 'PREAUTORIZACION', 'CAPTURA'].includes(request.kind) || isTip(request)

const isDebitAdvice = (request: LogicalRequest) => isDebit(request) && isAdviceMti(request.mti)

/** Checks that the issuer received each message as the kind that its caller meant, linked to the right original. */
export function auditClassification(
  environment: SimulationEnvironment,
  request: LogicalRequest,
  entries: Map<LogicalRequest, LedgerEntry>,
) {
  const { key, kind, target, group, responseCodes } = request
  const entry = entries.get(request)
  if (entry === undefined) {
    const hasReversal = group.some((each) => each.kind === 'REVERSO' && each.target === request)
    // 58 is the response while the client is suspended.
    if (isDebitAdvice(request) && !hasReversal && !responseCodes.includes('58')) {
      environment.reportViolation('a debit advice was not forwarded', `${key} got ${responseCodes.join(' ')}`)
    }
    return
  }
  if (!isExpectedPosted(entry) && target === undefined) return
  const detail = `${key} ${kind} ${entry.rrn}: ledger kind=${entry.kind}, originalRrn=${entry.originalRrn}`
  const { original } = entry
  const originalRequest = original?.request
  const isIneligible =
    originalRequest && (isStandInDecline(originalRequest) || ['balance', 'other'].includes(original.kind))
  if (isIneligible && (kind === 'DEVOLUCION' || (kind === 'CAPTURA' && !isAdviceMti(request.mti)))) {
    environment.reportViolation('a follow-up of an ineligible original was sent', detail)
  }
  if (!isExpectedPosted(entry)) return

  const targetEntry = entries.get(target)
  if (target !== undefined && original === undefined) {
    if (!mayBeUnlinked(request, targetEntry))
      environment.reportViolation('a follow-up was posted without its original', detail)
    return
  }
  if (target && !mayReference(request, original)) {
    environment.reportViolation('a follow-up was linked to another original', detail)
  }
  if (!target && original) environment.reportViolation('a new operation was linked to an original', detail)
  // An 0220 debit is a completion or an adjustment, depending on what has been posted before it.
  const expectedKinds = target && isDebitAdvice(request) ? ['capture', 'adjustment'] : [ledgerKinds[kind]]
  // A void that resolves to a later advice of another amount adjusts that advice.
  if (kind === 'ANULACION' && original !== targetEntry) expectedKinds.push('adjustment')
  if (!expectedKinds.includes(entry.kind))
    environment.reportViolation('an operation was posted as another kind', detail)
}

/** A reference to a completed authorization applies to its completion, and a DE37 to any operation that has it. */
function mayReference({ target, referencesByRrn, message }: LogicalRequest, original: LedgerEntry) {
  if (original.request === target || (original.kind === 'capture' && original.original?.request === target))
    return true
  // A second completion is posted as an adjustment, and a reference to it applies to the adjusted operation.
  if (getFollowUps(original, 'adjustment').some(({ request }) => request === target)) return true
  const hasSameRrn = (entry: LedgerEntry | undefined) =>
    entry?.request?.message?.fields[37] === message.fields[37]
  return referencesByRrn && (hasSameRrn(original) || hasSameRrn(original.original))
}

/** An advice, or a debit with only a DE37, cannot be linked unless its original was approved first and not voided. */
function mayBeUnlinked(request: LogicalRequest, targetEntry: LedgerEntry | undefined) {
  const isForwardedUnlinked = isAmendmentKind(request.kind)
    ? isAdviceMti(request.mti)
    : isDebitAdvice(request) || (isDebit(request) && request.referencesByRrn)
  const isTargetLinkable =
    targetEntry !== undefined &&
    isExpectedPosted(targetEntry) &&
    request.target.approvedAtMs <= request.startedAtMs &&
    ['purchase', 'preauthorization', 'capture', 'refund'].includes(targetEntry.kind) &&
    getVoids(targetEntry).every((each) => each.request?.reversedAtMs < request.startedAtMs)
  return isForwardedUnlinked && !isTargetLinkable
}

/** Checks the limits on the captures and refunds of `entry`. Debit advices are exempt from the capture limit. */
export function auditLimits(
  environment: SimulationEnvironment,
  entry: LedgerEntry,
  storedByRrn: Map<string, Operation>,
) {
  const { rrn, kind, standingMinor } = entry
  const captures = getRequestedCaptures(entry)
  const authorizedAmounts = [entry, ...getFollowUps(entry, 'adjustment')].map((each) => each.requestedMinor)
  if (captures.length > 1 || captures[0]?.requestedMinor > Math.max(...authorizedAmounts)) {
    environment.reportViolation('captured beyond its pre-authorization', rrn)
  }
  const { chargedMinor, refundedMinor } = getGroupTotals(entry)
  // A debit advice may lower the charge below its refunds. The gateway must then list it for review.
  const isReviewedAdvice = ({ request, rrn, followUps }: LedgerEntry) =>
    (request && isDebitAdvice(request) && storedByRrn.get(rrn)?.review) || followUps.some(isReviewedAdvice)
  if (
    entry.original === undefined &&
    refundedMinor > chargedMinor &&
    !entry.followUps.some(isReviewedAdvice)
  ) {
    environment.reportViolation(
      'refunded beyond its charge',
      `${rrn} charged ${chargedMinor} and refunded ${refundedMinor}`,
    )
  }
  const needsOriginal = kind === 'refund' || (kind === 'capture' && !isAdviceMti(entry.mti))
  if (entry.originalRrn === null && standingMinor > 0 && needsOriginal) {
    environment.reportViolation('a follow-up is outstanding without its original', rrn)
  }
}
