import { getApprovedMinor, hasPendingReversal, type Operation } from '../domain/operation.ts'
import type { AppliedStatement, ApprovalSigns, StatementEvidence } from '../store/statement-records.ts'
import type { ListedRow } from './statement-table.ts'

// Nearly every row of a statement repeats what the store already has: an approval, with its amount. Only the
// exceptions are stored, and `getExpectedEvidence` restores the rest.

type ExpectationInputs = Pick<AppliedStatement, 'fromMs' | 'toMs' | 'signs'>

/** An operation that completed this close to the end may not have been committed when the statement was compared. */
const commitMarginMs = 1000
/** Beyond this, only operations with pending reversals are recorded, so that memory stays bounded. */
const maxExceptionCount = 100_000

const getSignKey = ({ kind }: Operation): keyof ApprovalSigns => (kind === 'DEVOLUCION' ? 'refund' : 'charge')

/** Depends only on values that do not change once `operation` has a result. */
export function getExpectedEvidence(
  operation: Operation,
  { fromMs, toMs, signs }: ExpectationInputs,
): StatementEvidence {
  const { result, attempt, createdAtMs, attemptedAtMs, currency } = operation
  const approvedMinor = getApprovedMinor(operation)
  const isApprovedInPeriod =
    result?.status === 'APROBADA' &&
    operation.kind !== 'REVERSO' &&
    attempt === 1 &&
    createdAtMs >= fromMs &&
    attemptedAtMs + result.latencyMs < toMs - commitMarginMs
  if (!isApprovedInPeriod || approvedMinor === 0) return 'absent'
  return signs[getSignKey(operation)] === -1
    ? [currency, 0, approvedMinor, 0]
    : [currency, approvedMinor, 0, 0]
}

export const toEvidence = (row: ListedRow | undefined): StatementEvidence =>
  row ? [row.currency, row.debitMinor, row.creditMinor, row.reversalMinor] : 'absent'

/** For an approval, a later reversal tells a row of zero from a missing row. */
const mayNeedZeroRow = ({ kind, observedResponse }: Operation): boolean =>
  observedResponse === 'approval' && kind !== 'CONSULTA' && kind !== 'VERIFICACION'

/** Collects the rows of one statement that differ from `getExpectedEvidence`. */
export class EvidenceCollector {
  readonly exceptionsBySeq = new Map<number, StatementEvidence>()
  readonly signs: ApprovalSigns = {}
  isComplete = true
  readonly #inputs: ExpectationInputs

  constructor({ fromMs, toMs }: Pick<AppliedStatement, 'fromMs' | 'toMs'>) {
    this.#inputs = { fromMs, toMs, signs: this.signs }
  }

  recordRow(operation: Operation, row: ListedRow | undefined, isRrnKnown: boolean): void {
    const isUnresolved = operation.result === null || hasPendingReversal(operation)
    if (row && row.amountMinor > 0 && row.amountMinor === getApprovedMinor(operation))
      this.signs[getSignKey(operation)] ??= row.creditMinor > row.debitMinor ? -1 : 1
    const evidence = isUnresolved && !isRrnKnown ? 'unknown' : toEvidence(row)
    if (!isUnresolved) {
      const expected = getExpectedEvidence(operation, this.#inputs)
      const isExpected =
        typeof expected === 'string'
          ? row === undefined || (row.amountMinor === 0 && !mayNeedZeroRow(operation))
          : expected.every((value, index) => value === evidence[index])
      if (isExpected) return
      this.isComplete &&= this.exceptionsBySeq.size < maxExceptionCount
      if (!this.isComplete) return
    }
    this.exceptionsBySeq.set(operation.seq, evidence)
  }
}
