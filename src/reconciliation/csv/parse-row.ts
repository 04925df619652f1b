import type { PostingRow } from '../statement-table.ts'
import { hasControlLabel } from './control-totals.ts'
import type { Layout } from './detect-layout.ts'
import { type DecimalMark, getDecimalMark, type RowType, type StatementFormat } from './format.ts'
import {
  containsRrn,
  createCellError,
  type Notation,
  parseAmountCell,
  parseCurrencyCell,
  parseRrnCell,
  StatementParseError,
  unknownCurrency,
} from './parse-cells.ts'
import { CellVocabulary, feeDescription } from './vocabulary.ts'

export interface ParsedRow extends PostingRow {
  /** `fee` and `unidentified` rows belong to no operation. An `unidentified` row has a description but no RRN. */
  readonly kind: 'operation' | 'fee' | 'unidentified'
  /** The amount as the file writes it, whatever its status. */
  readonly listedMinor: number
  /** True if the row has a feature that only a journal has. */
  readonly isPosting: boolean
}

/** Converts the cells of a record to a row. */
export class RowParser {
  readonly #format: StatementFormat
  readonly #notation: Notation
  readonly #vocabulary: CellVocabulary
  readonly #defaultCurrency: string
  readonly #observedMarks = new Set<DecimalMark>()
  #hasInferredMark = false

  constructor(format: StatementFormat, layout: Layout) {
    this.#format = format
    this.#notation = {
      decimalMark: getDecimalMark(format),
      delimiter: layout.delimiter,
      minorUnits: format.minorUnits,
      inferDecimalMark: () => this.#inferDecimalMark(),
    }
    for (const cells of layout.sampleRows)
      for (const index of listAmountIndexes(layout)) this.#observeDecimalMark(getCell(cells, index))
    this.#vocabulary = new CellVocabulary(format)
    this.#defaultCurrency = format.currency ? parseCurrencyCell(format.currency) : unknownCurrency
  }

  /** Returns undefined for a non-data row. */
  parseRow(cells: string[], line: number, layout: Layout): ParsedRow | undefined {
    const { columns, delimiter } = layout
    const rrnCell = getCell(cells, columns.rrn)
    if (cells.some((cell) => /[\r\n]/.test(cell) && cell.includes(delimiter) && containsRrn(cell))) {
      throw new StatementParseError('a quote that opens here swallows the rows below it; close it')
    }
    const hasRrn = containsRrn(rrnCell)
    if (!hasRrn && isNonDataRow(cells, layout)) return undefined
    if (isShifted(cells, layout)) {
      throw new StatementParseError(
        `it has more cells than the header; quote any value that holds a "${delimiter}"`,
      )
    }
    const type = this.#vocabulary.findType(getCell(cells, columns.type))
    const kind = type === 'fee' ? 'fee' : hasRrn ? 'operation' : classifyRowWithoutRrn(cells, layout)
    const rrn = kind === 'operation' ? parseRrnCell(rrnCell) : ''
    const currency =
      columns.currency < 0 ? this.#defaultCurrency : parseCurrencyCell(getCell(cells, columns.currency))

    const side = this.#findSide(cells, layout, type)
    const amounts =
      columns.amount < 0
        ? this.#parseSideColumns(cells, layout, currency)
        : [this.#parseSignedAmount(getCell(cells, columns.amount), currency, side)]
    let [debitMinor, creditMinor] = [0, 0]
    for (const amountMinor of amounts) {
      if (amountMinor > 0) debitMinor += amountMinor
      else creditMinor -= amountMinor
    }
    const listedMinor = debitMinor + creditMinor
    const hasSide = side !== undefined || columns.amount < 0
    const isPosting = kind === 'operation' && (hasSide || creditMinor > 0 || type === 'reversal')
    if (kind === 'operation' && listedMinor > 0 && !this.#isPosted(cells, layout))
      [debitMinor, creditMinor] = [0, 0]
    const reversalMinor = type === 'reversal' && !hasSide ? debitMinor : 0
    debitMinor -= reversalMinor
    return { kind, rrn, line, currency, debitMinor, creditMinor, reversalMinor, listedMinor, isPosting }
  }

  #observeDecimalMark(cell: string): void {
    const mark = /[1-9][^.,]*(?:[.,]\d{3})*([.,])\d\d?\D*$/.exec(cell)?.[1]
    if (mark === undefined) return
    this.#observedMarks.add(mark as DecimalMark)
    if (this.#hasInferredMark && this.#observedMarks.size > 1)
      throw createCellError(
        'amount',
        cell,
        'has another decimal mark than earlier rows; set statement.decimal',
      )
  }

  #inferDecimalMark(): DecimalMark | undefined {
    const [mark, otherMark] = this.#observedMarks
    if (mark === undefined || otherMark !== undefined) return undefined
    this.#hasInferredMark = true
    return mark
  }

  #findSide(cells: string[], { columns }: Layout, type: RowType | undefined): Side | undefined {
    if (columns.indicator < 0) return type === 'debit' || type === 'credit' ? type : undefined
    const cell = getCell(cells, columns.indicator)
    const side = this.#vocabulary.findType(cell)
    if (side === 'debit' || side === 'credit') return side
    if (!/[1-9]/.test(getCell(cells, columns.amount))) return 'debit'
    throw createCellError('indicator', cell, 'is in neither statement.types.debit nor statement.types.credit')
  }

  #parseSideColumns(cells: string[], { columns }: Layout, currency: string): number[] {
    const sides = (['debit', 'credit'] as const).filter((side) => getCell(cells, columns[side]) !== '')
    if (sides.length === 0) throw new StatementParseError('debit and credit are both empty')
    return sides.map((side) => this.#parseSignedAmount(getCell(cells, columns[side]), currency, side))
  }

  /** Positive for a debit, and negative for a credit. */
  #parseSignedAmount(cell: string, currency: string, side: Side | undefined): number {
    this.#observeDecimalMark(cell)
    const amountMinor = parseAmountCell(cell, currency, this.#notation)
    if (side === undefined) return amountMinor
    const { minusSign } = this.#format
    if (amountMinor < 0 && minusSign === undefined)
      throw createCellError(
        'amount',
        cell,
        `is a negative ${side}; set statement.minusSign to redundant or inverts`,
      )
    return (side === 'debit' ? 1 : -1) * (minusSign === 'inverts' ? amountMinor : Math.abs(amountMinor))
  }

  #isPosted(cells: string[], { columns }: Layout): boolean {
    const cell = getCell(cells, columns.status)
    const isPosted = cell === '' || this.#vocabulary.isPostedStatus(cell)
    if (isPosted !== undefined) return isPosted
    throw createCellError(
      'status',
      cell,
      'may mean that the amount is not posted; list it in statement.status.posted or statement.status.notPosted',
    )
  }
}

type Side = 'debit' | 'credit'

/** The check avoids a slow property lookup for index -1. */
const getCell = (cells: string[], index: number): string => (index < 0 ? '' : (cells[index] ?? ''))

export const listAmountIndexes = ({ columns }: Layout): number[] =>
  columns.amount < 0 ? [columns.debit, columns.credit] : [columns.amount]

/** An `operation` then fails on its RRN. A cell that holds an RRN shows that the row is malformed, and is no fee. */
function classifyRowWithoutRrn(cells: string[], layout: Layout): ParsedRow['kind'] {
  const { rrn, currency, indicator, status } = layout.columns
  const valueIndexes = [currency, indicator, status, ...listAmountIndexes(layout)]
  const labels = cells.filter((cell, index) => !valueIndexes.includes(index) && /\p{L}{3}/u.test(cell))
  if (/\d/.test(getCell(cells, rrn)) || labels.length === 0) return 'operation'
  return labels.some((label) => feeDescription.test(label)) ? 'fee' : 'unidentified'
}

/** An empty row, a note, a total, a row count, or another header. */
function isNonDataRow(cells: string[], layout: Layout): boolean {
  const rrn = getCell(cells, layout.columns.rrn)
  const amounts = listAmountIndexes(layout).map((index) => getCell(cells, index))
  const filled = cells.filter((cell) => cell.trim() !== '')
  const mayBeRow = (cell: string): boolean => /^\w{12}\b/.test(cell) && containsRrn(cell)
  if (/^\d+$/.test(rrn) || filled.some(mayBeRow)) return false
  const isNote = filled.length === 1 && /\p{L}/u.test(filled[0] ?? '')
  return hasControlLabel(cells) || isNote || !/\d/.test(rrn + amounts.join(''))
}

/** A delimiter inside a value has moved the cells after it. Empty cells at the end are only padding. */
function isShifted(cells: string[], layout: Layout): boolean {
  const { columnCount, columns, delimiter } = layout
  if (cells.length <= columnCount) return false
  const mayBeDecimals = (index: number): boolean =>
    delimiter === ',' && index + 1 !== columns.currency && /^\d{1,3}$/.test(cells[index + 1] ?? '')
  return (
    listAmountIndexes(layout).some(mayBeDecimals) ||
    cells.slice(columnCount).some((cell) => cell.trim() !== '')
  )
}
