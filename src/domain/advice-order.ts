import { Balances, isAmendment } from './balances.ts'
import { isApproved, isPartialReversal, type Kind, type Operation } from './operation.ts'

// No rule declines a debit advice, but an adjustment sets an absolute amount. If two changes of one original overlap,
// nothing shows which the host posted last, so the later advice is deferred until the earlier change is resolved.

/** A sender may stop repeating an advice, which must not defer later ones indefinitely. */
const maxDeferralMs = 5 * 60_000

/** Whether `operation` was recently sent or reversed, and the host may not have applied that yet. */
export function isUnresolved({ state, attemptedAtMs, reversal }: Operation, nowMs: number): boolean {
  if (state === 'EN_VUELO') return nowMs - attemptedAtMs < maxDeferralMs
  return reversal?.state === 'REVERSANDO' && nowMs - reversal.scheduledAtMs < maxDeferralMs
}

/** The operation of `group` that must be resolved before an advice of `kind` for `target` is sent. */
export function findPrecedingChange(
  group: readonly Operation[],
  target: Operation,
  kind: Kind,
  nowMs: number,
): Operation | undefined {
  if (kind !== 'CAPTURA' && kind !== 'AJUSTE' && kind !== 'ANULACION') return undefined
  const changesTarget = (operation: Operation): boolean => {
    if (operation.originalId !== target.id) return operation === target && target.state === 'EN_VUELO'
    const changesAuthorization = operation.kind === 'INCREMENTO' || isPartialReversal(operation)
    return isAmendment(operation) || (kind !== 'CAPTURA' && changesAuthorization)
  }
  return group.find((operation) => changesTarget(operation) && isUnresolved(operation, nowMs))
}

/** The balances of `group` once the pending reversals of its approved voids are confirmed. */
export function getRestoredBalances(group: readonly Operation[]): Balances {
  const isReversingVoid = (operation: Operation): boolean =>
    operation.kind === 'ANULACION' && isApproved(operation) && operation.reversal !== null
  return new Balances(group.filter((operation) => !isReversingVoid(operation)))
}
