import { findCurrency } from '../../domain/money.ts'
import type { Postings } from '../statement-table.ts'
import { type Columns, type DecimalMark, getDecimalMark, type StatementFormat } from './format.ts'
import { getRowExponent, parseDecimals } from './parse-cells.ts'

/** What a data row adds to the totals. */
interface SummedRow extends Postings {
  readonly kind: string
  readonly currency: string
  readonly listedMinor: number
}

/** The figures that one title, subtotal or trailer row declares. */
interface ControlRow {
  readonly line: number
  readonly isSubtotal: boolean
  readonly rowCount: number | undefined
  /** Every value that the row's numbers can have, in units of 10^-`sumExponent`. */
  readonly totals: readonly bigint[]
  readonly currency: string
  /** Set if the total is of only the debits or only the credits. */
  readonly side: 'debit' | 'credit' | undefined
}

/** The key of a sum over all currencies, which is a hash total. */
export const allCurrencies = '*'
/** The largest exponent in ISO 4217, so that amounts of any currency add up as integers. */
const sumExponent = 4

const countLabel =
  '(?:rows?|records?|count|items|entries|transactions|registros?|filas|cantidad|operaciones|transacciones|movimientos)'
const integer = String.raw`(\d{1,3}(?:[.,]\d{3})+|\d+)`
const countPattern = new RegExp(
  String.raw`\b${countLabel}[\s:=]+${integer}(?=$|[:;]|,? \p{L})|(?<=^|[\s(])${integer} ${countLabel}\b`,
  'iu',
)
const totalLabel = /^(?:grand? |sub[- ]?|page |(?:importe|monto) )?(?:total(?:s|es)?|suma?)\b/i
const subtotalLabel = /\b(?:sub[- ]?total|page|p[aá]gina)/i
const sides = ['debit', 'credit'] as const
const sideLabels = { debit: /\b(?:d.bit|cargos?\b)/i, credit: /\b(?:cr.dit|abonos?\b)/i }
const pageNumber = /\b(?:page|p.{1,2}gina) (\d+) ?(?:of|de|\/) ?(\d+)/i

const joinCells = (cells: readonly string[]): string => cells.filter((cell) => cell !== '').join(': ')

/** True if `cells` has the label of a total or of a row count. */
export const hasControlLabel = (cells: readonly string[]): boolean =>
  cells.some((cell) => totalLabel.test(cell)) || countPattern.test(joinCells(cells))

/** In minor units. */
type Sums = Record<'listed' | 'debit' | 'credit', bigint>

/** The row count and the sums of a range of data rows. */
class RowSums {
  rowCount = 0
  readonly #sumsByCurrency = new Map<string, Sums>()

  addRow({ currency, listedMinor, debitMinor, creditMinor, reversalMinor }: SummedRow): void {
    const sums = this.#sumsByCurrency.getOrInsertComputed(currency, createSums)
    sums.listed += BigInt(listedMinor)
    sums.debit += BigInt(debitMinor)
    if (creditMinor + reversalMinor > 0) sums.credit += BigInt(creditMinor + reversalMinor)
    this.rowCount++
  }

  /** The currency, or `allCurrencies`, whose unsigned or net sum is one of `totals`. */
  findMatchingCurrency({ totals, currency, side }: ControlRow, isInMinorUnits: boolean): string | undefined {
    return [currency, allCurrencies].find((key) => {
      const sum = (name: keyof Sums): bigint => this.#getSum(key, name, isInMinorUnits)
      const net = sum('debit') - sum('credit')
      const values = side ? [sum(side)] : [sum('listed'), net, -net]
      return values.some((value) => totals.includes(value))
    })
  }

  /** In units of 10^-`sumExponent`. */
  #getSum(key: string, name: keyof Sums, isInMinorUnits: boolean): bigint {
    let total = 0n
    for (const [currency, sums] of this.#sumsByCurrency) {
      const scale = 10n ** BigInt(sumExponent - (isInMinorUnits ? 0 : getRowExponent(currency)))
      if (key === allCurrencies || key === currency) total += sums[name] * scale
    }
    return total
  }
}

const createSums = (): Sums => ({ listed: 0n, debit: 0n, credit: 0n })

/** A bank's totals may include or exclude the rows that belong to no operation. */
class RangeSums {
  readonly all = new RowSums()
  readonly operations = new RowSums()
  readonly variants = [this.all, this.operations]

  addRow(row: SummedRow): void {
    this.all.addRow(row)
    if (row.kind === 'operation') this.operations.addRow(row)
  }
}

const maxMismatchCount = 10

/** Checks a statement's totals, row counts and page numbers against its data rows, in one pass. */
export class ControlTotals {
  readonly #decimalMark: DecimalMark | undefined
  readonly #isInMinorUnits: boolean
  readonly #fileSums = new RangeSums()
  /** The data rows since the previous control row: one page, or one group. */
  #sectionSums = new RangeSums()
  #isSectionClosed = false
  readonly #titleRows: ControlRow[] = []
  readonly #mismatches: string[] = []
  readonly #verifiedCurrencies = new Set<string>()
  #missingPageMessage: string | undefined

  constructor(format: StatementFormat) {
    this.#decimalMark = getDecimalMark(format)
    this.#isInMinorUnits = format.minorUnits === true
  }

  addDataRow(row: SummedRow): void {
    if (this.#isSectionClosed) {
      this.#sectionSums = new RangeSums()
      this.#isSectionClosed = false
      // Only a control row below the last data row is a trailer.
      this.#verifiedCurrencies.clear()
    }
    this.#missingPageMessage = undefined
    this.#fileSums.addRow(row)
    this.#sectionSums.addRow(row)
  }

  /** A row above the header describes the whole file. Without a separator, its number is part of a title. */
  addTitleRow(cells: readonly string[], line: number, columns: Columns): void {
    const controlRow = joinCells(cells).includes(':') && this.#parseControlRow(cells, line, columns)
    if (controlRow) this.#titleRows.push(controlRow)
  }

  addNonDataRow(cells: readonly string[], line: number, columns: Columns): void {
    const [, page, pageCount] = pageNumber.exec(joinCells(cells)) ?? []
    if (page !== undefined) {
      const message = `line ${line}: no row follows page ${page} of ${pageCount}`
      this.#missingPageMessage = Number(page) < Number(pageCount) ? message : undefined
    }
    const controlRow = this.#parseControlRow(cells, line, columns)
    if (controlRow === undefined) return
    this.#isSectionClosed = true
    this.#checkControlRow(controlRow, [this.#fileSums, this.#sectionSums])
  }

  /** Call after the last row. `verifiedCurrencies` are those that an agreeing trailer covers. */
  getResult(): { mismatches: string[]; verifiedCurrencies: ReadonlySet<string> } {
    for (const controlRow of this.#titleRows) this.#checkControlRow(controlRow, [this.#fileSums])
    const mismatches = this.#mismatches.concat(this.#missingPageMessage ?? [])
    return { mismatches, verifiedCurrencies: this.#verifiedCurrencies }
  }

  #checkControlRow(controlRow: ControlRow, ranges: RangeSums[]): void {
    const { line, rowCount, totals, isSubtotal } = controlRow
    const variants = ranges.flatMap((range) => range.variants)
    const findCurrencyIn = (sums: RowSums): string | undefined =>
      sums.findMatchingCurrency(controlRow, this.#isInMinorUnits)
    if (rowCount !== undefined && !variants.some((sums) => sums.rowCount === rowCount)) {
      const { rowCount: actualRowCount } = this.#fileSums.all
      this.#addMismatch(`line ${line}: the row count is ${rowCount}, but ${actualRowCount} rows were read`)
    } else if (totals.length > 0 && !variants.some(findCurrencyIn)) {
      this.#addMismatch(`line ${line}: the total differs from the sum of the rows`)
    } else if (!isSubtotal) {
      for (const sums of this.#fileSums.variants) {
        const currency = rowCount === sums.rowCount ? allCurrencies : findCurrencyIn(sums)
        if (currency !== undefined) this.#verifiedCurrencies.add(currency)
      }
    }
  }

  #addMismatch(message: string): void {
    if (this.#mismatches.length < maxMismatchCount) this.#mismatches.push(message)
  }

  #parseControlRow(cells: readonly string[], line: number, columns: Columns): ControlRow | undefined {
    if (!hasControlLabel(cells)) return undefined
    const currencyIndex = columns.currency
    const columnCurrency = findCurrency(cells[currencyIndex] ?? '')
    const text = joinCells(columnCurrency ? cells.with(currencyIndex, '') : cells)
    const labelCurrency = text
      .match(/\b[A-Z]{3}\b/g)
      ?.map(findCurrency)
      .find(Boolean)
    const currency = (columnCurrency ?? labelCurrency)?.code ?? allCurrencies
    const [, countAfterLabel, countBeforeLabel] = countPattern.exec(text) ?? []
    const countDigits = (countAfterLabel ?? countBeforeLabel)?.replace(/\D/g, '')
    const values = cells.some((cell) => totalLabel.test(cell))
      ? text.replace(countPattern, '').split(/[:=]/)
      : []
    const parseTotals = (value = ''): bigint[] => {
      const number = value.replace(/^[-−(\p{L}\p{Sc}\s]+|(?<=\d)[-−)\p{L}\p{Sc}\s]+$/gu, '')
      return parseDecimals(number, this.#decimalMark).map(({ decimal }) => scaleDecimal(decimal))
    }
    const [debits = [], credits = []] = [columns.debit, columns.credit].map((index) =>
      parseTotals(cells[index]),
    )
    // Both columns must agree, so their sum is checked.
    const hasBothSides = values.length > 0 && debits.length > 0 && credits.length > 0
    const totals = hasBothSides
      ? debits.flatMap((debit) => credits.map((credit) => debit + credit))
      : values.flatMap((value) => parseTotals(value))
    const side = hasBothSides ? undefined : sides.find((each) => sideLabels[each].test(text))
    const rowCount = countDigits === undefined ? undefined : Number(countDigits)
    const isSubtotal = side !== undefined || subtotalLabel.test(text)
    return { line, isSubtotal, rowCount, totals, currency, side }
  }
}

/** Rounded to `sumExponent` decimals, since a spreadsheet's sum can carry floating-point error. */
function scaleDecimal(decimal: string): bigint {
  const [whole = '', fraction = ''] = decimal.split('.')
  return (BigInt(whole + fraction.padEnd(sumExponent + 1, '0').slice(0, sumExponent + 1)) + 5n) / 10n
}
