import type { Options } from 'csv-parse'
import { parse } from 'csv-parse/sync'
import { hasControlLabel } from './control-totals.ts'
import { type ColumnRole, type Columns, columnRoles, type StatementFormat } from './format.ts'
import { containsRrn, StatementParseError } from './parse-cells.ts'
import { columnNames, listSpellings, normalizeName } from './vocabulary.ts'

/** The position of the header, and the format of the rows below it. */
export interface Layout {
  readonly delimiter: string
  /** The number of rows up to and including the header. */
  readonly headerRowCount: number
  readonly columnCount: number
  readonly columns: Columns
  /** The data rows among the first `maxHeaderRowCount` lines. */
  readonly sampleRows: readonly string[][]
}

const delimiters = [',', ';', '\t', '|']
/** No text file contains it, so each line of a fixed-width file is read as one cell. */
const fixedWidthDelimiter = '\x1f'
const maxHeaderRowCount = 100

export function getCsvOptions(delimiter: string): Options {
  return {
    bom: true,
    delimiter,
    record_delimiter: ['\r\n', '\n', '\r'],
    relax_column_count: true,
    max_record_size: 65_536,
    ...(delimiter === fixedWidthDelimiter ? { quote: false } : { relax_quotes: true, trim: true }),
  }
}

/** Splits the single cell of a fixed-width `record`. The last column extends to the end of the line. */
export function splitRecord(record: string[], { widths }: StatementFormat): string[] {
  if (widths === undefined) return record
  const text = record.join(' ')
  const cells: string[] = []
  let start = 0
  for (const [index, width] of widths.entries()) {
    if (index > 0 && start >= text.length) break
    cells.push(text.slice(start, index === widths.length - 1 ? undefined : start + width).trim())
    start += width
  }
  return cells
}

const isColumnNumber = (setting: string): boolean => /^[1-9]\d{0,2}$/.test(setting)

/** The indexes of the columns in `names` that could have `role`. */
function listCandidates(names: string[], role: ColumnRole, { columns = {} }: StatementFormat): number[] {
  const setting = columns[role]
  if (setting === 'none') return []
  if (setting !== undefined && isColumnNumber(setting)) return [Number(setting) - 1]
  const tiers = setting === undefined ? columnNames[role] : [new Set(listSpellings([setting]))]
  const mappedNames = setting === undefined ? listSpellings(Object.values(columns)) : []
  for (const tier of tiers) {
    const indexes = names.flatMap((name, index) =>
      tier.has(name) && !mappedNames.includes(name) ? index : [],
    )
    if (indexes.length > 0) return indexes
  }
  return []
}

/** The roles that the header `cells` needs and lacks. */
function listMissingRoles(cells: string[], format: StatementFormat): ColumnRole[] {
  const names = cells.map(normalizeName)
  const hasRole = (role: ColumnRole): boolean => listCandidates(names, role, format).length > 0
  const isRequired = (role: ColumnRole): boolean =>
    role === 'rrn' ||
    (role === 'amount' && !(hasRole('debit') && hasRole('credit'))) ||
    (format.columns?.[role] ?? 'none') !== 'none'
  return columnRoles.filter((role) => isRequired(role) && !hasRole(role))
}

/** Undefined if `cells` is not a header. */
export function findColumns(cells: string[], format: StatementFormat, errorPrefix = ''): Columns | undefined {
  if (listMissingRoles(cells, format).length > 0) return undefined
  const names = cells.map(normalizeName)
  const usesAmount = format.columns?.debit === undefined && listCandidates(names, 'amount', format).length > 0
  const hasSides = (['debit', 'credit'] as const).every(
    (role) => listCandidates(names, role, format).length > 0,
  )
  const unusedRoles = usesAmount || !hasSides ? ['debit', 'credit'] : ['amount', 'indicator']
  const entries = columnRoles.map((role) => {
    const [index = -1, otherIndex] = unusedRoles.includes(role) ? [] : listCandidates(names, role, format)
    if (otherIndex === undefined) return [role, index]
    throw new StatementParseError(
      `${errorPrefix}columns ${index + 1} and ${otherIndex + 1} could both be ${role}; set statement.columns.${role}`,
    )
  })
  return Object.fromEntries(entries)
}

/** True if `format` gives every column by number, so that the file needs no header. */
export const isPositional = ({ columns = {} }: StatementFormat): boolean =>
  columns.rrn !== undefined && Object.values(columns).every((each) => each === 'none' || isColumnNumber(each))

/** True if the non-data row `cells` may be a header with other column names, and so with another order. */
export function resemblesHeader(cells: string[], { columnCount }: Layout, format: StatementFormat): boolean {
  const labelCount = cells.filter((cell) => /\p{L}/u.test(cell)).length
  if (labelCount < Math.min(3, columnCount) || isPositional(format)) return false
  const names = cells.map(normalizeName)
  const hasColumnName = (['rrn', 'amount', 'currency'] as const).some(
    (role) => listCandidates(names, role, format).length > 0,
  )
  return hasColumnName || (labelCount >= columnCount && !hasControlLabel(cells))
}

/** `head` is the start of the file. */
export function findLayout(head: Buffer, format: StatementFormat): Layout {
  let missingRoles = listMissingRoles([], format)
  for (const delimiter of format.widths ? [fixedWidthDelimiter] : delimiters) {
    const options = { ...getCsvOptions(delimiter), to: maxHeaderRowCount, skip_records_with_error: true }
    const rows = parse(head, options).map((record) => splitRecord(record, format))
    if (isPositional(format)) {
      const layout = findPositionalLayout(rows, delimiter, format)
      if (layout) return layout
      continue
    }
    for (const [index, cells] of rows.entries()) {
      const roles = listMissingRoles(cells, format)
      if (roles.length < missingRoles.length) missingRoles = roles
      const columns = findColumns(cells, format, `line ${index + 1}: `)
      if (columns === undefined) continue
      const dataRowIndex = rows.slice(0, index).findIndex((row) => isDataRow(row, columns))
      if (dataRowIndex >= 0)
        throw new StatementParseError(`line ${dataRowIndex + 1}: a row is above the header; move it below`)
      const sampleRows = rows.filter((row) => isDataRow(row, columns))
      return { delimiter, headerRowCount: index + 1, columnCount: cells.length, columns, sampleRows }
    }
  }
  if (isPositional(format))
    throw new StatementParseError(
      `none of its first ${maxHeaderRowCount} lines has an RRN and an amount where statement.columns gives them`,
    )
  throw new StatementParseError(
    `no header in its first ${maxHeaderRowCount} lines has a column named ${missingRoles.join(', ')}. ` +
      `Set ${missingRoles.map((role) => `statement.columns.${role}`).join(' and ')} to the file's own names` +
      (format.widths
        ? ', and check statement.widths'
        : ', or statement.widths if its columns have fixed widths'),
  )
}

const isDataRow = (cells: string[], { rrn, amount, debit, credit }: Columns): boolean =>
  containsRrn(cells[rrn] ?? '') && [amount, debit, credit].some((index) => cells[index])

function findPositionalLayout(
  rows: string[][],
  delimiter: string,
  format: StatementFormat,
): Layout | undefined {
  const columns = findColumns([], format)
  const sampleRows = columns ? rows.filter((cells) => isDataRow(cells, columns)) : []
  const [firstRow] = sampleRows
  return (
    columns && firstRow && { delimiter, headerRowCount: 0, columnCount: firstRow.length, columns, sampleRows }
  )
}
