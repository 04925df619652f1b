import { Balances, isAmendment } from './balances.ts'
import { findOriginal, type Operation, type OperationGroup } from './operation.ts'
import { requireReversal } from './reversal.ts'
import { type BatchRange, getBatchRange, type Offsets } from './totals-proof.ts'

// A failed reversal of a sale raises the host's totals, and one of a void lowers them. Two failures of the same size
// and opposite signs leave a batch in balance, so the one that lowers is sent again before either is confirmed.

/** False if `computeFailureMinor` ignores the group of `operation`. */
export const replacesOriginalAmount = (operation: Operation): boolean =>
  isAmendment(operation) || (operation.kind === 'CAPTURA' && !operation.isNonFinalCapture)

/** How far the host's net amount exceeds the gateway's if `operation` is posted and its reversal has failed. */
export function computeFailureMinor(operation: Operation, group: OperationGroup): number {
  const { kind, totals, result, amountMinor } = operation
  const postedMinor = totals?.authorizedMinor || result?.approvedMinor || amountMinor
  const original = replacesOriginalAmount(operation) ? findOriginal(group, operation) : undefined
  const isReplaced = original && !original.request.isAuthorizationOnly && original.reversal === null
  if (!isReplaced) return postedMinor
  const balances = new Balances(group.filter((each) => each.reversal === null || each.kind === 'REVERSO'))
  return (kind === 'ANULACION' ? 0 : postedMinor) - balances.getOutstandingMinor(original)
}

/** Whether the host has responded to a repeat of the reversal, at a time when `operation` could no longer arrive. */
export function wasReversalRepeated(operation: Operation, quietEndMs: number): boolean {
  const { cycle, response } = requireReversal(operation)
  if (cycle === 1 || response === null) return false
  return operation.result?.status !== 'INDETERMINADA' || response.atMs >= quietEndMs
}

export interface PendingReversal {
  readonly operation: Operation
  readonly failureMinor: number
  readonly wasRepeated: boolean
}

type Direction = 'raises' | 'lowers' | 'repeated'

const getDirection = ({ failureMinor, wasRepeated }: PendingReversal): Direction =>
  failureMinor >= 0 ? 'raises' : wasRepeated ? 'repeated' : 'lowers'

const formatKey = ({ operation, failureMinor }: PendingReversal, direction: Direction): string =>
  `${operation.currency}/${Math.abs(failureMinor)}/${direction}`

/** The distinct batch ranges of one issuer's pending reversals, by the difference that a failure would make. */
export class OffsetIndex {
  readonly #rangesByKey = new Map<string, Map<string, BatchRange>>()

  addReversal(reversal: PendingReversal): void {
    const range = getBatchRange(reversal.operation)
    this.#rangesByKey
      .getOrInsertComputed(formatKey(reversal, getDirection(reversal)), () => new Map())
      .set(`${range.first}-${range.last}`, range)
  }

  findOffsets(reversal: PendingReversal): Offsets {
    const listRanges = (direction: Direction): BatchRange[] => [
      ...(this.#rangesByKey.get(formatKey(reversal, direction))?.values() ?? []),
    ]
    const [raises, lowers] = [listRanges('raises'), listRanges('lowers')]
    return {
      failureMinor: reversal.failureMinor,
      sameAmountRanges: [...raises, ...lowers, ...listRanges('repeated')],
      opposingRanges: { raises: lowers, lowers: raises, repeated: [] }[getDirection(reversal)],
    }
  }
}
