import { isAmendment, isStable } from './balances.ts'
import type { RequestError } from './errors.ts'
import {
  getApprovedMinor,
  isActive,
  isCompletable,
  type Kind,
  type Operation,
  type Review,
} from './operation.ts'

// Decides which operation a classified message requests, given the stored operations that it names.

export type TransactionType =
  'debit' | 'credit' | 'debitAdjustment' | 'creditAdjustment' | 'inquiry' | 'other'

/** What a request says about itself, before its reference to an original is looked up. */
export interface RequestClassification {
  readonly messageClass: 'authorization' | 'financial' | 'reversal'
  readonly isAdvice: boolean
  /** Undefined without a processing code, which a follow-up may inherit from its original. */
  readonly transactionType: TransactionType | undefined
  /** The request is a pre-authorization or its completion. */
  readonly isPreAuthorized: boolean
  /** The request names an original by that original's STAN and time. */
  readonly hasOriginalData: boolean
  readonly approvalCode: string | undefined
}

export interface Reference {
  /** The client's operations that match the message's reference, card and currency. */
  readonly originals: readonly Operation[]
  /** The message has a reference that cannot be its own number: original data, or an RRN on the raw ISO endpoint. */
  readonly isExplicit: boolean
  readonly amountMinor: number | undefined
  readonly allowsUnlinkedRefunds: boolean
  /** The voided `originals` whose void is being reversed. Read only for an advice. */
  readonly restoredIds?: readonly string[] | undefined
}

export interface Resolution {
  readonly kind: Kind
  /** Undefined for a new original. An error is returned only if the request is not a replay. */
  readonly target?: Operation | RequestError
  readonly review?: Review
}

const notFound: RequestError = { error: 'original_not_found' }
const ambiguous: RequestError = { error: 'ambiguous_original' }
const notDebit: RequestError = { error: 'incompatible_transaction_type' }

/** False if no stored operation can change the result, which spares a plain authorization its lookup. */
export function needsOriginals(request: RequestClassification): boolean {
  const { messageClass, transactionType, hasOriginalData, isPreAuthorized, isAdvice } = request
  if (messageClass === 'reversal') return true
  if (transactionType === 'inquiry') return false
  if (hasOriginalData) return true
  if (transactionType === 'other') return false
  const isDebit = transactionType === 'debit' || transactionType === undefined
  return !isDebit || messageClass === 'financial' || (isPreAuthorized && !isAdvice)
}

export function resolveOperationKind(request: RequestClassification, reference: Reference): Resolution {
  const { originals } = reference
  if (request.messageClass === 'reversal') return { kind: 'REVERSO', target: selectReversed(originals) }
  switch (request.transactionType) {
    case 'debit':
      return resolveDebit(request, reference)
    case undefined: {
      const resolution = resolveDebit(request, reference)
      return resolution.target === undefined ? { ...resolution, kind: 'OTRA' } : resolution
    }
    case 'credit':
      return resolveRefund(request, reference)
    case 'debitAdjustment':
      return { kind: 'ANULACION', target: selectOriginal(findDebits(originals), request, reference) }
    case 'creditAdjustment':
      return resolveCreditAdjustment(request, reference)
    case 'inquiry':
      return { kind: 'CONSULTA' }
    case 'other':
      return originals.length > 0 && !request.isAdvice ? { kind: 'OTRA', target: notDebit } : { kind: 'OTRA' }
  }
}

/** A follow-up may repeat the RRN of its original or of its group's root, and is then no candidate itself. */
function withoutFollowUps(operations: readonly Operation[]): Operation[] {
  const ids = new Set(operations.map(({ id }) => id))
  const seqs = new Set(operations.map(({ seq }) => seq))
  return operations.filter(
    ({ originalId, rootSeq }) => originalId === null || !(ids.has(originalId) || seqs.has(rootSeq)),
  )
}

const findDebits = (originals: readonly Operation[]): Operation[] =>
  withoutFollowUps(originals).filter(
    ({ kind }) => kind !== 'DEVOLUCION' && kind !== 'CONSULTA' && kind !== 'VERIFICACION' && kind !== 'OTRA',
  )

function resolveDebit(request: RequestClassification, reference: Reference): Resolution {
  const { hasOriginalData, isPreAuthorized, approvalCode } = request
  if (request.isAdvice) return resolveDebitAdvice(request, reference)
  const debits = withoutFollowUps(reference.originals)
  const newKind = isPreAuthorized ? 'PREAUTORIZACION' : 'COMPRA'
  const authorizations = debits.filter((debit) => isCompletable(debit) && isActive(debit) && !debit.reversal)

  if (request.messageClass === 'authorization') {
    const candidates = hasOriginalData
      ? debits
      : authorizations.filter(({ kind, state }) => kind === 'PREAUTORIZACION' && state === 'APROBADA')
    if (candidates.length > 0 || (hasOriginalData && isPreAuthorized))
      return { kind: 'INCREMENTO', target: selectOriginal(candidates, request, reference) }
    // A pre-authorization of zero is a fuel pump's status check, which is completed later.
    return { kind: reference.amountMinor === 0 && !isPreAuthorized ? 'VERIFICACION' : newKind }
  }
  const isCompletion =
    hasOriginalData ||
    (isPreAuthorized && (reference.isExplicit || approvalCode !== undefined || debits.length > 0))
  if (isCompletion) return { kind: 'CAPTURA', target: selectOriginal(debits, request, reference) }
  // Without a sign of a completion, only an authorization makes RRN a reference and not a reused number.
  const [target] = narrowCandidates(authorizations, request, reference).toSorted(
    (a, b) => b.createdAtMs - a.createdAtMs,
  )
  return target === undefined ? { kind: newKind } : { kind: 'CAPTURA', target }
}

/** The debit has already happened: it is linked if possible, and otherwise forwarded as a new operation. */
function resolveDebitAdvice(request: RequestClassification, reference: Reference): Resolution {
  const { hasOriginalData, isPreAuthorized, approvalCode, messageClass } = request
  // Another approval code means another sale, at a terminal that reused the RRN.
  const isOtherSale = (debit: Operation): boolean =>
    !hasOriginalData &&
    !isCompletable(debit) &&
    approvalCode !== undefined &&
    !hasApprovalCode(debit, approvalCode)
  const debits = findDebits(reference.originals).filter((debit) => !isOtherSale(debit))
  const isVoided = ({ state, id }: Operation): boolean =>
    state === 'ANULADA' && !reference.restoredIds?.includes(id)
  const approved = debits.filter((debit) => isStable(debit) && !isVoided(debit))
  const target = selectOriginal(approved, request, reference)
  if ('id' in target) return { kind: isCompletable(target) ? 'CAPTURA' : 'AJUSTE', target }

  const isHold = messageClass === 'authorization' && isPreAuthorized && !hasOriginalData
  const kind = isHold ? 'PREAUTORIZACION' : 'COMPRA'
  if (debits.length > 0 && approved.length === 0) return { kind, review: { reason: 'original_not_approved' } }
  const isCompletion = hasOriginalData || approved.length > 0 || (isPreAuthorized && !isHold)
  return isCompletion ? { kind, review: { reason: 'unknown_original' } } : { kind }
}

function resolveRefund(request: RequestClassification, reference: Reference): Resolution {
  const { originals, isExplicit, allowsUnlinkedRefunds } = reference
  const candidates = withoutFollowUps(originals).filter(({ kind }) => isExplicit || kind !== 'DEVOLUCION')
  const isUnlinked = candidates.length === 0 && (allowsUnlinkedRefunds || !isExplicit)
  return isUnlinked
    ? { kind: 'DEVOLUCION' }
    : { kind: 'DEVOLUCION', target: selectOriginal(candidates, request, reference) }
}

/** A credit adjustment amends the refund that it names. If it names a debit, it is a refund like any other credit. */
function resolveCreditAdjustment(request: RequestClassification, reference: Reference): Resolution {
  const { originals } = reference
  const refunds = originals.filter(({ kind }) => kind === 'DEVOLUCION')
  const amended = refunds.length > 0 ? refunds : withoutFollowUps(originals).filter(isAmendment)
  if (amended.length === 0 && originals.length > 0) return resolveRefund(request, reference)
  const target = selectOriginal(amended, request, reference)
  // The void of a refund debits the cardholder, so as an advice it is never declined.
  if (request.isAdvice && !('id' in target)) return { kind: 'OTRA', review: { reason: 'unknown_original' } }
  return { kind: 'ANULACION', target }
}

const hasApprovalCode = ({ result, request }: Operation, code: string | undefined): boolean =>
  code !== undefined && (result?.authorizationCode === code || request.approvalCode === code)

function selectOriginal(
  candidates: readonly Operation[],
  request: RequestClassification,
  reference: Reference,
): Operation | RequestError {
  const [original, another] = narrowCandidates(candidates, request, reference)
  return another === undefined ? (original ?? notFound) : ambiguous
}

/** Prefers candidates by state, approval code and amount, in that order. */
function narrowCandidates(
  candidates: readonly Operation[],
  { approvalCode }: RequestClassification,
  { amountMinor }: Reference,
): readonly Operation[] {
  const preferences: ((candidate: Operation) => boolean)[] = [
    (candidate) => isActive(candidate) && candidate.state !== 'ANULADA',
    (candidate) => hasApprovalCode(candidate, approvalCode),
    (candidate) => getApprovedMinor(candidate) === amountMinor,
    // An advice that was forwarded as a new sale has the reference of the original that it named.
    (candidate) => candidate.review?.reason !== 'original_not_approved',
  ]
  let remaining = candidates
  for (const isPreferred of preferences)
    if (remaining.some(isPreferred)) remaining = remaining.filter(isPreferred)
  return remaining
}

/**
 * A completion that repeats its hold's RRN is the message being reversed. State is no criterion here: a repeat
 * of the reversal must select the same operation.
 */
function selectReversed(candidates: readonly Operation[]): Operation | RequestError {
  const originalIds = new Set(candidates.map(({ originalId }) => originalId))
  const [target, another] = candidates.filter(({ id }) => !originalIds.has(id))
  return another === undefined ? (target ?? notFound) : ambiguous
}
