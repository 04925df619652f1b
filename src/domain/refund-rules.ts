import type { Balances } from './balances.ts'
import type { Operation } from './operation.ts'

/** The charges that a refund of `target` returns: `target` itself, or its captures. */
export const findCharges = (balances: Balances, target: Operation): Operation[] =>
  balances.findCharges().filter(({ id, originalId }) => target.id === id || target.id === originalId)

/** What is left to refund of the whole group, or of `target` alone if that is one of several captures. */
export function getRefundableMinor(balances: Balances, target: Operation | undefined): number {
  const groupMinor = balances.getChargedMinor() - balances.getMaxRefundedMinor()
  if (target?.kind !== 'CAPTURA') return groupMinor
  return Math.min(groupMinor, getUnrefundedMinor(balances, target, balances.allocateRefunds()))
}

/** The operation that a refund's message names: the first charge that covers `amountMinor`, or else `target`. */
export function selectRefundOriginal(balances: Balances, target: Operation, amountMinor: number): Operation {
  const charges = findCharges(balances, target)
  if (charges.length <= 1) return charges[0] ?? target
  const shares = balances.allocateRefunds()
  return charges.find((charge) => getUnrefundedMinor(balances, charge, shares) >= amountMinor) ?? target
}

/** An unresolved refund that names `charge` is counted at its maximum. */
function getUnrefundedMinor(
  balances: Balances,
  charge: Operation,
  shares: ReadonlyMap<string, number>,
): number {
  const unresolvedMinor = balances
    .findFollowUps(charge, 'DEVOLUCION')
    .reduce(
      (sum, refund) => sum + Math.max(0, balances.getMaxMinor(refund) - balances.getCurrentMinor(refund)),
      0,
    )
  return Math.max(0, balances.getCurrentMinor(charge) - (shares.get(charge.id) ?? 0) - unresolvedMinor)
}
