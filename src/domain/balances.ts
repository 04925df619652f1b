import {
  type AuthorizationTotals,
  getApprovedMinor,
  isActive,
  isApproved,
  isPartialReversal,
  type Kind,
  type Operation,
} from './operation.ts'

/** Approved, with no reversal requested. */
export const isStable = (operation: Operation): boolean =>
  isApproved(operation) && operation.reversal === null

/** A void or an adjustment: it changes the amount of its original, and has no balance of its own. */
export const isAmendment = ({ kind }: Operation): boolean => kind === 'ANULACION' || kind === 'AJUSTE'

/** Once posted, such a follow-up changes the amount that the ledger shows for its original. */
export const changesOriginalBalance = (operation: Operation): boolean =>
  operation.kind === 'CAPTURA' || isAmendment(operation)

const sum = (amounts: number[]): number => amounts.reduce((total, amount) => total + amount, 0)

/** The amounts that result from an original (the first operation) and its follow-ups. */
export class Balances {
  readonly #operations: readonly Operation[]
  readonly #byOriginalId: Map<string | null, Operation[]>

  constructor(operations: readonly Operation[]) {
    this.#operations = operations
    const getIndex = ({ adjustmentIndex }: Operation): number => adjustmentIndex ?? Number.MAX_SAFE_INTEGER
    const oldestFirst = operations.toSorted((a, b) => getIndex(a) - getIndex(b) || a.seq - b.seq)
    this.#byOriginalId = Map.groupBy(oldestFirst, ({ originalId }) => originalId)
  }

  /** The follow-ups of `kind` that name `original`, oldest first. */
  findFollowUps(original: Operation, kind: Kind): Operation[] {
    return this.#byOriginalId.get(original.id)?.filter((followUp) => followUp.kind === kind) ?? []
  }

  findApproved(original: Operation, kind: Kind): Operation[] {
    return this.findFollowUps(original, kind).filter(isApproved)
  }

  findActive(original: Operation, kind: Kind): Operation[] {
    return this.findFollowUps(original, kind).filter(isActive)
  }

  findActiveAmendments(original: Operation): Operation[] {
    return [...this.findActive(original, 'ANULACION'), ...this.findActive(original, 'AJUSTE')]
  }

  findPartialReversals(original: Operation): Operation[] {
    return this.findFollowUps(original, 'REVERSO').filter(isPartialReversal)
  }

  /** Until the ledger has been asked for a remainder, a capture of `original` would hide it. */
  hasUnverifiedPartialReversal(original: Operation): boolean {
    return this.findPartialReversals(original).some(
      ({ reversal }) => reversal?.step === 'reverse' || reversal?.step === 'inquire',
    )
  }

  getIncrementedMinor(hold: Operation): number {
    return sum(this.findApproved(hold, 'INCREMENTO').map(getApprovedMinor))
  }

  /** A partial reversal counts from its request, since it is repeated until it takes effect. */
  getPartiallyReversedMinor(operation: Operation): number {
    return sum(this.findPartialReversals(operation).map(({ amountMinor }) => amountMinor))
  }

  /** The approved amount plus approved increments, less partial reversals. */
  getAuthorizedMinor(operation: Operation): number {
    if (!isApproved(operation)) return 0
    return (
      getApprovedMinor(operation) +
      this.getIncrementedMinor(operation) -
      this.getPartiallyReversedMinor(operation)
    )
  }

  /** The authorized amount after the voids and adjustments of `operation` itself. */
  getAmendedMinor(operation: Operation): number {
    if (!isApproved(operation) || this.findApproved(operation, 'ANULACION').length > 0) return 0
    const adjustment = this.findApproved(operation, 'AJUSTE').at(-1)
    return adjustment ? getApprovedMinor(adjustment) : this.getAuthorizedMinor(operation)
  }

  /** What the issuer has posted for `operation` itself. A final capture replaces all of it, and another its own amount. */
  getOutstandingMinor(operation: Operation): number {
    const captures = this.findApproved(operation, 'CAPTURA')
    if (captures.some(({ isNonFinalCapture }) => !isNonFinalCapture)) return 0
    const capturedMinor = sum(captures.map((capture) => this.getAuthorizedMinor(capture)))
    return Math.max(0, this.getAmendedMinor(operation) - capturedMinor)
  }

  /** What is left to capture or release if every unresolved capture stands, and every unresolved increment does not. */
  getAvailableMinor(hold: Operation): number {
    const reversingIncrements = this.findApproved(hold, 'INCREMENTO').filter((each) => !isStable(each))
    const captureAmounts = this.findActive(hold, 'CAPTURA').map((capture) =>
      Math.max(this.getMaxMinor(capture), capture.isNonFinalCapture ? this.getAuthorizedMinor(capture) : 0),
    )
    return this.getAmendedMinor(hold) - sum(reversingIncrements.map(getApprovedMinor)) - sum(captureAmounts)
  }

  /** The amount of `operation` after its approved captures, voids and adjustments. Refunds are not deducted. */
  getCurrentMinor(operation: Operation): number {
    if (!isApproved(operation)) return 0
    const captures = this.findApproved(operation, 'CAPTURA')
    if (captures.length > 0) return sum(captures.map((capture) => this.getCurrentMinor(capture)))
    return this.getAmendedMinor(operation)
  }

  isVoided(operation: Operation): boolean {
    const captures = this.findApproved(operation, 'CAPTURA')
    if (captures.length > 0)
      return this.getOutstandingMinor(operation) === 0 && captures.every((capture) => this.isVoided(capture))
    return this.findApproved(operation, 'ANULACION').length > 0
  }

  /** The operations that debited the cardholder: the approved captures, else the approved purchase. */
  findCharges(): Operation[] {
    const debits = this.#operations.filter(
      (operation) => (operation.kind === 'COMPRA' || operation.kind === 'CAPTURA') && isApproved(operation),
    )
    return debits.filter((debit) => this.findApproved(debit, 'CAPTURA').length === 0 && !this.isVoided(debit))
  }

  getChargedMinor(): number {
    return sum(this.findCharges().map((charge) => this.getCurrentMinor(charge)))
  }

  /** The charged total if every pending reversal, void and adjustment of a charge removes that charge. */
  getStableChargedMinor(): number {
    const isUnchanging = (charge: Operation): boolean =>
      [charge, ...this.findActiveAmendments(charge)].every(isStable)
    return sum(
      this.findCharges()
        .filter(isUnchanging)
        .map((charge) => this.getCurrentMinor(charge)),
    )
  }

  getRefundedMinor(): number {
    return sum(this.#findRefunds().map((refund) => this.getCurrentMinor(refund)))
  }

  /** The refunded total by charge id. A refund counts against the charge that it names, and then the oldest ones. */
  allocateRefunds(): Map<string, number> {
    let unallocatedMinor = this.getRefundedMinor()
    const shares = this.findCharges().map((charge) => {
      const chargedMinor = this.getCurrentMinor(charge)
      const refunds = this.findFollowUps(charge, 'DEVOLUCION')
      const namedMinor = Math.min(chargedMinor, sum(refunds.map((refund) => this.getCurrentMinor(refund))))
      unallocatedMinor -= namedMinor
      return { id: charge.id, namedMinor, availableMinor: chargedMinor - namedMinor }
    })
    return new Map(
      shares.map(({ id, namedMinor, availableMinor }) => {
        const allocatedMinor = Math.min(availableMinor, unallocatedMinor)
        unallocatedMinor -= allocatedMinor
        return [id, namedMinor + allocatedMinor]
      }),
    )
  }

  /** The refunded total if every request in flight and every pending reversal ends in the cardholder's favour. */
  getMaxRefundedMinor(): number {
    return sum(this.#findRefunds().map((refund) => this.getMaxMinor(refund)))
  }

  getMaxMinor(operation: Operation): number {
    if (!isActive(operation) || this.findFollowUps(operation, 'ANULACION').some(isStable)) return 0
    const adjustments = this.findFollowUps(operation, 'AJUSTE').filter(isActive)
    const possible = [operation, ...adjustments].slice(adjustments.findLastIndex(isStable) + 1)
    return Math.max(...possible.map((each) => each.amountMinor - this.getPartiallyReversedMinor(each)))
  }

  #findRefunds(): Operation[] {
    return this.#operations.filter(({ kind, originalId }) => kind === 'DEVOLUCION' && originalId !== null)
  }
}

export interface PaymentBalances extends AuthorizationTotals {
  /** What the merchant has charged, before refunds. */
  readonly capturedMinor: number
  readonly refundedMinor: number
  /** What a hold still reserves. */
  readonly heldMinor: number
}

/** The balances of the approved `payment`. All that it was approved for is captured, held or released. */
export function computeBalances(payment: Operation, balances: Balances): PaymentBalances {
  const isHold = payment.kind === 'PREAUTORIZACION'
  const isUncaptured = isHold && balances.findApproved(payment, 'CAPTURA').length === 0
  const incrementedMinor = balances.getIncrementedMinor(payment)
  const capturedMinor = isUncaptured ? 0 : balances.getCurrentMinor(payment)
  const heldMinor = isHold ? balances.getOutstandingMinor(payment) : 0
  return {
    authorizedMinor: balances.getAuthorizedMinor(payment),
    incrementedMinor,
    capturedMinor,
    refundedMinor: balances.getRefundedMinor(),
    heldMinor,
    releasedMinor: Math.max(0, getApprovedMinor(payment) + incrementedMinor - capturedMinor - heldMinor),
  }
}
