import { redactCardNumbers } from '../../domain/card.ts'
import { findCurrency, formatAmount, getExponent, noCurrency } from '../../domain/money.ts'
import type { StatementTable } from '../statement-table.ts'
import { ControlTotals } from './control-totals.ts'
import { findColumns, isPositional, type Layout, resemblesHeader } from './detect-layout.ts'
import type { StatementFormat } from './format.ts'
import { getRowExponent, StatementParseError, unknownCurrency } from './parse-cells.ts'
import { listAmountIndexes, type ParsedRow, RowParser } from './parse-row.ts'

/** A row that belongs to no operation, such as a fee. */
export interface OtherRow {
  line: number
  amount: string
  currency: string
  description: string
}

/** What a statement file shows about its own integrity, without the store. */
export interface FileSummary {
  /** The number of distinct RRNs. */
  readonly rowCount: number
  /** Evidence that rows are missing: a control total that disagrees, or a truncated last row. */
  readonly defects: readonly string[]
  /** The currencies that an agreeing total or row count covers; it may hold `allCurrencies`. */
  readonly verifiedCurrencies: ReadonlySet<string>
  /** The RRN of the last row, if digits may be missing from its amount. */
  readonly truncatedAmountRrn: string | undefined
  /** True if the rows are postings. Undefined if neither the file nor the settings say. */
  readonly isJournal: boolean | undefined
  /** Equal for files with the same columns. */
  readonly layoutKey: string
  /** The exponent of amounts in `unknownCurrency`; undefined if they are in minor units. */
  readonly unknownCurrencyExponent: number | undefined
  /** `rows` has the first `maxOtherRowCount`. */
  readonly otherRows: { readonly count: number; readonly rows: readonly OtherRow[] }
  /** The lines above the first row, which may state the period. */
  readonly titleLines: readonly string[]
}

const maxOtherRowCount = 100
const maxTitleLineCount = 100

interface DataRecord {
  readonly row: ParsedRow
  readonly cells: readonly string[]
  /** The cell count of the previous data row, or else of the header. */
  readonly expectedCellCount: number
  /** True if there are earlier data rows, and each writes every decimal of its currency. */
  readonly followsFixedDecimals: boolean
}

/** Reads a statement's CSV records in order, and adds the data rows to `table`. */
export class RowReader {
  readonly #table: StatementTable
  readonly #format: StatementFormat
  readonly #parser: RowParser
  readonly #titleLines: string[] = []
  readonly #otherRows = { count: 0, rows: [] as OtherRow[] }
  readonly #controlTotals: ControlTotals
  #layout: Layout
  #recordCount = 0
  #rowCount = 0
  #hasFixedDecimals = true
  /** The latest data row under the current header. */
  #previous: DataRecord | undefined
  #isPreviousLast = false
  #blankRecordCount = 0
  #unknownHeaderLine: number | undefined
  #hasPostings = false
  #duplicateMessage: string | undefined
  #unidentifiedRowMessage: string | undefined

  constructor(table: StatementTable, layout: Layout, format: StatementFormat) {
    this.#table = table
    this.#layout = layout
    this.#format = format
    this.#parser = new RowParser(format, layout)
    this.#controlTotals = new ControlTotals(format)
  }

  /** Throws `StatementParseError` if `cells` is invalid or ambiguous. */
  readRecord(cells: string[], line: number): void {
    if (++this.#recordCount <= this.#layout.headerRowCount) {
      this.#addTitleLine(cells)
      this.#controlTotals.addTitleRow(cells, line, this.#layout.columns)
    } else if (cells.every((cell) => cell === '')) {
      this.#blankRecordCount++
    } else {
      const row = this.#parser.parseRow(cells, line, this.#layout)
      if (row === undefined) this.#readNonDataRow(cells, line)
      else this.#addDataRow(row, cells)
      this.#isPreviousLast = row !== undefined
      this.#blankRecordCount = 0
    }
  }

  /** Call after the last record. Throws `StatementParseError` if an RRN is repeated outside a journal. */
  summarizeFile(endsWithLineBreak: boolean): FileSummary {
    const { rows, minorUnits } = this.#format
    const isJournal = rows ? rows === 'postings' : this.#hasPostings || undefined
    if (!isJournal && this.#duplicateMessage) throw new StatementParseError(this.#duplicateMessage)
    const { mismatches, verifiedCurrencies } = this.#controlTotals.getResult()
    const last = this.#isPreviousLast ? this.#previous : undefined
    const part =
      last &&
      findTruncatedPart(last, this.#layout, minorUnits, endsWithLineBreak || this.#blankRecordCount > 0)
    return {
      rowCount: this.#rowCount,
      defects: mismatches.concat(
        part ? `line ${last.row.line}: ${truncationMessages[part]}` : [],
        this.#unidentifiedRowMessage ?? [],
      ),
      verifiedCurrencies,
      truncatedAmountRrn: part === 'amount' ? last?.row.rrn : undefined,
      isJournal,
      layoutKey: [this.#layout.columnCount, ...Object.values(this.#layout.columns)].join(),
      unknownCurrencyExponent: minorUnits ? undefined : getRowExponent(unknownCurrency),
      otherRows: this.#otherRows,
      titleLines: this.#titleLines,
    }
  }

  #addTitleLine(cells: string[]): void {
    if (this.#rowCount === 0 && this.#titleLines.length < maxTitleLineCount)
      this.#titleLines.push(cells.join(this.#format.widths ? '' : ' '))
  }

  #readNonDataRow(cells: string[], line: number): void {
    this.#addTitleLine(cells)
    const columns = isPositional(this.#format) ? undefined : findColumns(cells, this.#format)
    if (columns !== undefined) {
      this.#layout = { ...this.#layout, columns, columnCount: cells.length }
      this.#previous = undefined
      this.#unknownHeaderLine = undefined
    } else if (this.#previous !== undefined && resemblesHeader(cells, this.#layout, this.#format)) {
      this.#unknownHeaderLine = line
    } else this.#controlTotals.addNonDataRow(cells, line, this.#layout.columns)
  }

  #addDataRow(row: ParsedRow, cells: string[]): void {
    const headerLine = this.#unknownHeaderLine
    this.#unknownHeaderLine = undefined
    if (headerLine !== undefined) {
      throw new StatementParseError(`the header on line ${headerLine} must name rrn and amount`)
    }
    this.#previous = {
      row,
      cells,
      expectedCellCount: this.#previous?.cells.length ?? this.#layout.columnCount,
      followsFixedDecimals: this.#rowCount > 0 && this.#hasFixedDecimals,
    }
    const { amount, debit, credit } = this.#layout.columns
    const amountCell = amount < 0 ? cells[debit] || cells[credit] : cells[amount]
    this.#hasFixedDecimals &&= hasAllDecimals(amountCell ?? '', row.currency)
    this.#hasPostings ||= row.isPosting
    this.#controlTotals.addDataRow(row)
    if (row.kind === 'operation') this.#addOperationRow(row)
    else this.#addOtherRow(row, cells)
  }

  #addOperationRow(row: ParsedRow): void {
    const earlier = this.#table.addRow(row)
    if (earlier === undefined) this.#rowCount++
    else if (earlier.currency !== row.currency && row.listedMinor + earlier.amountMinor > 0)
      throw new StatementParseError(`rrn ${row.rrn} is also on line ${earlier.line}, in another currency`)
    else if (row.debitMinor + row.creditMinor + row.reversalMinor + earlier.amountMinor > 0) {
      this.#duplicateMessage ??=
        `line ${row.line}: rrn ${row.rrn} is also on line ${earlier.line}. If each row is a posting, set ` +
        'statement.rows to postings, and list the types that undo a posting in statement.types.reversal. ' +
        'Otherwise leave one row with the whole outstanding amount'
    }
  }

  #addOtherRow({ kind, line, currency, listedMinor, creditMinor }: ParsedRow, cells: string[]): void {
    // It could be the row of an operation that otherwise seems absent.
    if (kind === 'unidentified' && listedMinor > 0)
      this.#unidentifiedRowMessage ??= `line ${line}: the row has no RRN; if it is no operation, list its type in statement.types.fee`
    if (this.#otherRows.count++ >= maxOtherRowCount) return
    const isScaled = currency === unknownCurrency && !this.#format.minorUnits
    const amountMinor = (creditMinor > 0 ? -1 : 1) * (isScaled ? Math.round(listedMinor / 10) : listedMinor)
    const labels = cells.filter(
      (cell, index) => index !== this.#layout.columns.currency && /\p{L}/u.test(cell),
    )
    this.#otherRows.rows.push({
      line,
      amount: formatAmount(amountMinor, currency),
      currency: currency || noCurrency,
      description: redactCardNumbers(labels.join(' ').replace(/\p{Cc}/gu, ' ')).slice(0, 80),
    })
  }
}

const truncationMessages = {
  amount:
    "the last row's amount may be truncated; if it is complete, write all its decimals and end the line",
  row: 'the last row is truncated; if it is complete, end the line',
}

const hasAllDecimals = (cell: string, currency: string): boolean =>
  (/[.,](\d+)\D*$/.exec(cell)?.[1]?.length ?? 0) >= getExponent(currency)

/** A delimiter after a cell shows that the cell is complete, so only the last of `cells` can be truncated. */
function findTruncatedPart(
  { row, cells, expectedCellCount, followsFixedDecimals }: DataRecord,
  layout: Layout,
  minorUnits: boolean | undefined,
  isTerminated: boolean,
): keyof typeof truncationMessages | undefined {
  const { columns } = layout
  const lastIndex = cells.length - 1
  const lastCell = cells[lastIndex] ?? ''
  const lacksCells = cells.length < expectedCellCount
  if (lastCell !== '' && listAmountIndexes(layout).includes(lastIndex)) {
    if (minorUnits) return isTerminated ? undefined : 'amount'
    const isZero = row.listedMinor === 0
    const lacksDecimals = !hasAllDecimals(lastCell, row.currency)
    // In a currency without decimals, `0` may be the start of a zero-padded amount.
    if (!isTerminated && (lacksDecimals || /^0+$/.test(lastCell))) return 'amount'
    // An editor or a transfer may have added the line break after the truncation.
    if (isZero && lacksDecimals && (lacksCells || followsFixedDecimals)) return 'amount'
  }
  const isCellPartial =
    (lastIndex === columns.rrn && lastCell.length < row.rrn.length) ||
    (lastIndex === columns.currency && lastCell.length < 3 && findCurrency(row.currency) === undefined)
  return !isTerminated && (lacksCells || isCellPartial) ? 'row' : undefined
}
