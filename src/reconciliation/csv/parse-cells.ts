import { redactCardNumbers } from '../../domain/card.ts'
import { findCurrency, getExponent, parseAmount } from '../../domain/money.ts'
import type { DecimalMark } from './format.ts'

export interface Notation {
  /** From `statement.decimal`. */
  readonly decimalMark: DecimalMark | undefined
  readonly delimiter: string
  readonly minorUnits: boolean | undefined
  /** The decimal mark of the file's other amounts, if they all have the same one. */
  inferDecimalMark(): DecimalMark | undefined
}

/** The currency of a row in a file that names none. Unless it is in minor units, its amount is in thousandths. */
export const unknownCurrency = ''

export const getRowExponent = (currency: string): number =>
  currency === unknownCurrency ? 3 : getExponent(currency)

export const containsRrn = (text: string): boolean =>
  /\b\d{4}[0-9A-Z]\w{7}\b|\dE\+\d|\b\d{9,11}\b/i.test(text)

/** A row that is invalid or ambiguous. */
export class StatementParseError extends Error {}

/** An amount that has one value with a decimal point, and another with a decimal comma. */
export class AmbiguousAmountError extends StatementParseError {}

const maxQuotedLength = 40

export function createCellError(column: string, cell: string, reason: string): StatementParseError {
  const quoted = redactCardNumbers(cell.trim())
    .slice(0, maxQuotedLength)
    .replace(/\p{Cc}/gu, '\uFFFD')
  return new StatementParseError(quoted === '' ? `${column} is empty` : `${column} "${quoted}" ${reason}`)
}

/** Removes the `="…"` or leading `'` that a spreadsheet adds to keep a cell as text. */
const stripSpreadsheetQuoting = (cell: string): string => cell.trim().replace(/^="(.*)"$|^'(.*)$/, '$1$2')

export function parseRrnCell(cell: string): string {
  if (/^\d{12}$/.test(cell)) return cell
  const text = stripSpreadsheetQuoting(cell).toUpperCase()
  if (/^[0-9A-Z]{12}$/.test(text)) return text
  const [, whole, fraction = '', power] = /^(\d)(?:[.,](\d+))?E\+?(\d+)$/.exec(text) ?? []
  if (whole !== undefined && fraction.length !== Number(power)) {
    throw createCellError(
      'rrn',
      cell,
      "lost digits in a spreadsheet; use the issuer's own file, or import rrn as text",
    )
  }
  // As a number, it may have gained grouping or decimals, and lost the zeros that YDDD starts with.
  const digits = whole === undefined ? text.replace(/[.,]00?$|[.,'’\s](?=\d{3}\b)/g, '') : whole + fraction
  if (/^\d{9,12}$/.test(digits)) return digits.padStart(12, '0')
  throw createCellError('rrn', cell, 'is not the 12 letters or digits of DE37')
}

/** The values that a spreadsheet may save for a numeric `rrn` that it displayed as 6.29E+11 or 6.29301E+11. */
export const listRoundedForms = (rrn: string): string[] =>
  [3, 4, 5, 6].map((digits) => String(Number(Number(rrn).toPrecision(digits))).padStart(12, '0'))

export function parseCurrencyCell(cell: string): string {
  const knownCode = findCurrency(cell)?.code
  if (knownCode !== undefined) return knownCode
  const text = stripSpreadsheetQuoting(cell)
  const code = /^(\d{1,3})(?:[.,]00?)?$/.exec(text)?.[1]?.padStart(3, '0') ?? findCurrency(text)?.code
  if (code === undefined) throw createCellError('currency', cell, 'is no ISO 4217 code, such as USD or 840')
  return code
}

const decimalPatterns: Record<DecimalMark, RegExp> = {
  '.': /^(\d*|[1-9]\d{0,2}([,'’\s])(?:\d{2,3}\2)*\d{3})(?:\.(\d+))?$/,
  ',': /^(\d*|[1-9]\d{0,2}([.'’\s])(?:\d{2,3}\2)*\d{3})(?:,(\d+))?$/,
}

/** The value of `text` under each decimal mark that fits it, or only under `decimalMark` if that is given. */
export function parseDecimals(
  text: string,
  decimalMark: DecimalMark | undefined,
): { mark: DecimalMark; decimal: string }[] {
  const marks: DecimalMark[] = decimalMark ? [decimalMark] : ['.', ',']
  return marks.flatMap((mark) => {
    const [, whole, , fraction = ''] = (text !== '' && decimalPatterns[mark].exec(text)) || []
    if (whole === undefined) return []
    return { mark, decimal: `0${whole.replace(/\D/g, '')}.${fraction}`.replace(/\.?0*$/, '') }
  })
}

/** A leading or trailing minus, parentheses, or a trailing CR. */
const negativePattern = /^([^\d(]*)[-−](.*\d.*)$|^(.*\d.*?)\s*(?:[-−]|CR)$|^([^\d(]*)\((.*\d.*)\)$/i

/** In minor units, and negative if `cell` has a sign. */
export function parseAmountCell(cell: string, currency: string, notation: Notation): number {
  // Most cells of a long file have this form.
  if (
    /^\d{1,9}\.\d\d$/.test(cell) &&
    getRowExponent(currency) === 2 &&
    notation.decimalMark !== ',' &&
    !notation.minorUnits
  )
    return Number(cell.replace('.', ''))
  const text = stripSpreadsheetQuoting(cell)
  const unsignedText = text.replace(negativePattern, '$1$2$3$4$5')
  const amountText = stripCurrencyUnit(unsignedText.replace(/(?<=\d)\s*DR$/i, '').trim(), currency)
  const amountMinor = parseUnsignedAmount(amountText, cell, currency, notation)
  return unsignedText === text || amountMinor === 0 ? amountMinor : -amountMinor
}

function parseUnsignedAmount(
  amountText: string,
  cell: string,
  currency: string,
  { decimalMark, delimiter, minorUnits, inferDecimalMark }: Notation,
): number {
  // The accounting format shows zero as a dash.
  if (/^[-−–]$/.test(amountText)) return 0
  const createError = (reason: string): StatementParseError => createCellError('amount', cell, reason)
  if (minorUnits) {
    if (/^0*\d{1,12}$/.test(amountText)) return Number(amountText)
    throw createError('is not a whole number of at most 12 digits, as statement.minorUnits requires')
  }
  const exponent = getRowExponent(currency)
  const text = expandScientificNotation(amountText, getExponent(currency))
  if (minorUnits === undefined && /^0\d{7,}$/.test(text) && Number(text) > 0)
    throw createError('looks like minor units; set statement.minorUnits to true or false')
  if (/\dE[-+]?\d+$/i.test(text))
    throw createError('has an exponent and may have lost digits; save it as a plain decimal')

  const candidates = parseDecimals(text, decimalMark)
  // For a currency with three decimals, prefer the decimal mark that is conventional with `delimiter`.
  const conventional =
    getExponent(currency) === 3 && candidates.find(({ mark }) => mark === (delimiter === ';' ? ',' : '.'))
  const isAmbiguous = candidates.length > 1 && candidates[0]?.decimal !== candidates[1]?.decimal
  const inferredMark = isAmbiguous ? inferDecimalMark() : undefined
  // Beside 40,00, the point of 15.000 separates thousands.
  const inferred = candidates.find(({ mark }) => mark === inferredMark && !text.includes(mark))
  const preferred = inferred ?? (conventional && text.includes(conventional.mark) ? conventional : undefined)
  const [candidate, alternative] = preferred ? [preferred] : candidates
  if (candidate === undefined) throw createError(`is not a decimal such as 1250${decimalMark ?? '.'}00`)
  if (alternative !== undefined && alternative.decimal !== candidate.decimal) {
    const [one, other] = [candidate, alternative].map(({ decimal }) => Number(decimal))
    const reason = `is ambiguous: set statement.decimal to point for ${one}, or to comma for ${other}`
    throw new AmbiguousAmountError(createError(reason).message)
  }
  // In thousandths, the largest amounts have more digits than `parseAmount` allows.
  if (currency === unknownCurrency && /^\d{1,13}(\.\d{1,3})?$/.test(candidate.decimal))
    return Math.round(Number(candidate.decimal) * 10 ** exponent)
  const amountMinor = parseAmount(candidate.decimal, exponent)
  if (typeof amountMinor === 'number') return amountMinor
  throw createError(
    amountMinor === 'too_large' ? 'is too large' : `has more than the currency's ${exponent} decimals`,
  )
}

/** Expands `text` only if it has every digit down to the minor unit, so that none was lost to rounding. */
function expandScientificNotation(text: string, exponent: number): string {
  const [, first, mark, rest = '', power] = /^(\d)([.,])(\d+)E\+?(\d+)$/i.exec(text) ?? []
  const shift = Number(power)
  if (first === undefined || rest.length < shift + exponent) return text
  // Four decimals cannot be taken for a group of thousands.
  return `${first}${rest.slice(0, shift)}${mark}${rest.slice(shift).padEnd(4, '0')}`
}

function stripCurrencyUnit(text: string, currency: string): string {
  const withoutCode = text.replace(findCurrency(currency)?.alpha ?? '', '')
  return withoutCode.replace(/^(?:\+|[A-Z]{0,2}\p{Sc}|Bs\.?)|\p{Sc}$/u, '').trim()
}
