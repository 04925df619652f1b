export type DecimalMark = '.' | ','

export const columnRoles = [
  'rrn',
  'amount',
  'debit',
  'credit',
  'indicator',
  'currency',
  'type',
  'status',
] as const

export type ColumnRole = (typeof columnRoles)[number]
/** The index of each column, or -1 if the file lacks it. */
export type Columns = Record<ColumnRole, number>
export type RowType = 'debit' | 'credit' | 'reversal' | 'fee'

/** The keys of an issuer's `statement` setting that describe the file. Each overrides what the reader would infer. */
export interface StatementFormat {
  /** A column's name, or its number from 1. */
  readonly columns?: Partial<Record<ColumnRole, string>>
  /** `postings` is a journal. With `balances`, a row has an operation's outstanding amount. */
  readonly rows?: 'balances' | 'postings'
  readonly types?: Partial<Record<RowType, readonly string[]>>
  readonly status?: { readonly posted?: readonly string[]; readonly notPosted?: readonly string[] }
  readonly currency?: string
  readonly decimal?: 'point' | 'comma'
  readonly minorUnits?: boolean
  /** The meaning of a minus sign on an amount that a column or an indicator already marks as a debit or a credit. */
  readonly minusSign?: 'redundant' | 'inverts'
  readonly widths?: readonly number[]
}

export const getDecimalMark = ({ decimal }: StatementFormat): DecimalMark | undefined =>
  decimal && (decimal === 'point' ? '.' : ',')
