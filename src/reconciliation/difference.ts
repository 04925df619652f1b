import { formatAmount } from '../domain/money.ts'
import { getApprovedMinor, type Operation, type State } from '../domain/operation.ts'
import type { StatementRow } from './statement-table.ts'

const differenceKinds = {
  unknown: 'an amount is outstanding for an operation that is not in the store',
  declined: 'an amount is outstanding for an operation that was declined or never sent',
  reversed: 'an amount is outstanding for a reversed operation',
  missing: 'an approval is missing from the statement',
  differs: 'the amount or the currency differs from the approval',
  amended: 'the amount does not reflect its void, adjustment, increment, partial reversal or completion',
} as const

export type DifferenceKind = keyof typeof differenceKinds

export interface Difference {
  kind: DifferenceKind
  text: string
  rrn: string
  statement: { line: number; amount: string; currency: string } | null
  store: { id: string; state: State; approved: string; currency: string } | null
}

export function createDifference(
  kind: DifferenceKind,
  rrn: string,
  row: StatementRow | undefined,
  operation: Operation | undefined,
): Difference {
  const statement = row && {
    line: row.line,
    amount: formatAmount(row.amountMinor, row.currency),
    currency: row.currency,
  }
  const store = operation && {
    id: operation.id,
    state: operation.state,
    approved: formatAmount(getApprovedMinor(operation), operation.currency),
    currency: operation.currency,
  }
  return { kind, text: differenceKinds[kind], rrn, statement: statement ?? null, store: store ?? null }
}
