import { isAmendment } from '../domain/balances.ts'
import { getExponent, noCurrency } from '../domain/money.ts'
import { isAdvice, type Operation } from '../domain/operation.ts'
import type { Queries } from '../store/queries.ts'
import { recordTypes } from '../store/record-types.ts'
import type { AppliedStatement, StatementEvidence } from '../store/statement-records.ts'
import { type Coverage, getEarliestArrivalMs } from './compare-row.ts'
import { unknownCurrency } from './csv/parse-cells.ts'
import type { FileSummary } from './csv/row-reader.ts'
import { getExpectedEvidence, toEvidence } from './statement-evidence.ts'
import { getNetMinor, type ListedRow, type StatementRow } from './statement-table.ts'

/** What the current statement and the adjacent ones together show of an operation. */
export interface AccumulatedRow {
  readonly row: StatementRow | undefined
  /** The period that `row`, or its absence, describes. */
  readonly coverage: Coverage
  /** The other statements on which the result depends. */
  readonly sources: readonly AppliedStatement[]
}

const noStatements: readonly AppliedStatement[] = []

/** The statements that extend `boundaryMs` with no gap or overlap, nearest first. The latest applied takes precedence. */
function listAdjacent(statements: readonly AppliedStatement[], boundaryMs: number, edge: 'fromMs' | 'toMs') {
  const byBoundary = new Map(
    statements.toSorted((a, b) => a.appliedAtMs - b.appliedAtMs).map((each) => [each[edge], each]),
  )
  const adjacent: AppliedStatement[] = []
  const oppositeEdge = edge === 'fromMs' ? 'toMs' : 'fromMs'
  for (let next = byBoundary.get(boundaryMs); next; next = byBoundary.get(next[oppositeEdge]))
    adjacent.push(next)
  return adjacent
}

/** Combines the rows of the current statement with what the applied statements around it showed. */
export class StatementHistory {
  readonly isJournal: boolean
  /** Newest first. */
  readonly earlier: readonly AppliedStatement[]
  /** Oldest first. */
  readonly #later: readonly AppliedStatement[]
  readonly #queries: Queries
  readonly #coverage: Coverage
  readonly #file: FileSummary

  constructor(
    queries: Queries,
    statements: readonly AppliedStatement[],
    coverage: Coverage,
    file: FileSummary,
  ) {
    this.#queries = queries
    this.#coverage = coverage
    this.#file = file
    this.earlier = listAdjacent(statements, coverage.fromMs, 'toMs')
    this.#later = listAdjacent(statements, coverage.toMs, 'fromMs')
    // A journal of a day without credits looks like a list of balances.
    this.isJournal =
      file.isJournal ??
      [...this.earlier, ...this.#later].some((each) => each.isJournal && each.layoutKey === file.layoutKey)
  }

  /** Gives a row without a currency that of its operation. */
  assignCurrency(row: ListedRow | undefined, operationCurrency: string): ListedRow | undefined {
    if (row?.currency !== unknownCurrency) return row
    const exponent = getExponent(operationCurrency)
    const shift = exponent - (this.#file.unknownCurrencyExponent ?? exponent)
    const scaled = [row.amountMinor, row.debitMinor, row.creditMinor, row.reversalMinor].map((amount) =>
      shift < 0 ? amount / 10 ** -shift : amount * 10 ** shift,
    )
    // Rounded up, so that a fraction never becomes zero. It cannot be an amount in `operationCurrency`.
    const [amountMinor = 0, debitMinor = 0, creditMinor = 0, reversalMinor = 0] = scaled.map(Math.ceil)
    const currency = scaled.every(Number.isInteger) ? operationCurrency : noCurrency
    return { ...row, currency, amountMinor, debitMinor, creditMinor, reversalMinor }
  }

  /** True if only the current statement can list `operation`, and nothing later is needed. */
  isSelfContained(operation: Operation): boolean {
    const { fromMs, skewMs } = this.#coverage
    return getEarliestArrivalMs(operation) >= fromMs + skewMs && !this.#needsLater(operation)
  }

  /** `subject` is the operation being compared, which may be another of the same group. */
  async accumulateRow(
    operation: Operation,
    listed: ListedRow | undefined,
    subject = operation,
  ): Promise<AccumulatedRow> {
    const current = { row: listed, coverage: this.#coverage, sources: noStatements }
    if (!this.isJournal && subject !== operation) return current
    const sentAtMs = getEarliestArrivalMs(operation)
    const earlier = this.earlier.filter(({ toMs }) => toMs > sentAtMs - this.#coverage.skewMs).reverse()
    const later = this.#needsLater(subject) ? this.#later : noStatements
    const entries = [
      ...(await this.#readEvidence(operation, earlier)),
      toEvidence(listed),
      ...(await this.#readEvidence(operation, later)),
    ]
    const sources = [...earlier, ...later]
    const { toMs, writtenAtMs } = later.at(-1) ?? this.#coverage
    const coverage = { ...this.#coverage, fromMs: (earlier[0] ?? this.#coverage).fromMs, toMs, writtenAtMs }
    if (entries.every((entry) => entry === 'absent')) return { row: undefined, coverage, sources }
    const line = listed?.line ?? 0

    if (this.isJournal) {
      const isKnown = sentAtMs >= coverage.fromMs && !entries.includes('unknown')
      const row = isKnown ? sumEvidence(operation, line, entries) : undefined
      if (row !== undefined) return { row, coverage, sources }
      // Its earlier postings are unknown, so its absence proves nothing either.
      const uncovered = { ...this.#coverage, fromMs: Infinity }
      return {
        ...current,
        coverage: uncovered,
        row: isUnexpectedDebit(operation, listed) ? listed : undefined,
      }
    }

    // Each row is a balance, so the latest decides.
    const index = entries.findLastIndex((entry) => entry !== 'absent')
    const row = sumEvidence(operation, line, entries.slice(index, index + 1))
    const isLast = index === entries.length - 1
    if (row && (isLast || (row.amountMinor === 0 && (await this.#isZeroFinal(operation)))))
      return { row, coverage, sources: noStatements }
    return listed ? current : { ...current, coverage: { ...this.#coverage, fromMs: Infinity } }
  }

  /** A statement that is applied late completes the proof that later ones began. */
  #needsLater(operation: Operation): boolean {
    return (
      this.#later.length > 0 &&
      operation.reversal !== null &&
      (this.isJournal || operation.originalId === null)
    )
  }

  /** Only a repeated advice, or the reversal of a follow-up, can raise a balance of zero. */
  async #isZeroFinal(operation: Operation): Promise<boolean> {
    if (isAdvice(operation) || isAmendment(operation)) return false
    const followUps = await this.#queries.findFollowUps(operation.rootSeq)
    return followUps.every(({ kind, originalId }) => kind === 'REVERSO' || originalId !== operation.id)
  }

  async #readEvidence(
    operation: Operation,
    statements: readonly AppliedStatement[],
  ): Promise<StatementEvidence[]> {
    const entries: StatementEvidence[] = []
    for (const statement of statements) {
      const name = recordTypes.statementEvidence.selectSegment(statement.id).formatName(operation.seq)
      const stored = (await this.#queries.findRecord(name))?.value
      entries.push(
        stored ?? (statement.isEvidenceComplete ? getExpectedEvidence(operation, statement) : 'unknown'),
      )
    }
    return entries
  }
}

/** Undefined unless `entries` has amounts, all in one currency. */
function sumEvidence(
  { rrn, hostRrn }: Operation,
  line: number,
  entries: readonly StatementEvidence[],
): StatementRow | undefined {
  const sums = { debitMinor: 0, creditMinor: 0, reversalMinor: 0 }
  const currencies = new Set<string>()
  for (const entry of entries) {
    if (typeof entry === 'string') continue
    const [currency, debitMinor, creditMinor, reversalMinor] = entry
    currencies.add(currency)
    sums.debitMinor += debitMinor
    sums.creditMinor += creditMinor
    sums.reversalMinor += reversalMinor
  }
  const [currency, otherCurrency] = currencies
  if (currency === undefined || otherCurrency !== undefined) return undefined
  return { rrn: hostRrn ?? rrn, line, currency, amountMinor: getNetMinor(sums) }
}

/** A new debit for an operation that should have none is a difference, whatever was posted before. */
function isUnexpectedDebit({ kind, result, reversal }: Operation, row: ListedRow | undefined): boolean {
  const isDebit = row !== undefined && row.debitMinor > 0 && row.creditMinor + row.reversalMinor === 0
  return isDebit && kind !== 'DEVOLUCION' && (reversal !== null || result?.status !== 'APROBADA')
}
