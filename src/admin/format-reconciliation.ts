import { formatCurrency } from '../domain/money.ts'
import { trustConditions } from '../reconciliation/wait-reasons.ts'
import type { ReconciliationCase } from './cases.ts'
import type { ReconciliationSummary } from './reconcile-statement.ts'
import type { StatementStatus } from './statement-status.ts'

export function formatDifference({
  rrn,
  text,
  statement,
  store,
}: Pick<ReconciliationCase, 'rrn' | 'text' | 'statement' | 'store'>): string {
  const location = statement?.line ? `line ${statement.line}` : 'other statements'
  const sides = [
    statement && `${location}: ${statement.amount} ${formatCurrency(statement.currency)}`,
    store && `${store.id}: ${store.state}, approved ${store.approved} ${formatCurrency(store.currency)}`,
  ]
  return `${rrn}  ${text} (${sides.filter(Boolean).join('; ')})`
}

/** How the user of one interface sets each of the `ReconcileOptions` that a summary suggests. */
export interface ControlNames {
  readonly apply: string
  readonly trustsAbsence: string
}

export function formatSummary(summary: ReconciliationSummary, controls: ControlNames): string[] {
  const { issuer, from, to, rows, differenceCount, applied, otherRows, openedCases } = summary
  const { confirm, reopen, flag } = summary.reversals
  const changes = applied
    ? `Reversals: ${confirm} confirmed, ${reopen} reopened, ${flag} flagged as discrepancies.`
    : `Nothing was changed. ${controls.apply} would confirm ${confirm}, reopen ${reopen} and flag ${flag} as discrepancies.`
  return [
    `Statement of ${issuer}, ${from} to ${to}. Rows: ${rows}. Differences: ${differenceCount}.`,
    ...summary.defects.map((defect) => `Defect in the file, ${defect}.`),
    ...(otherRows.count > 0 ? [`Rows that are no operation: ${otherRows.count}.`] : []),
    ...otherRows.rows.map((row) => `  line ${row.line}: ${row.amount} ${row.currency} ${row.description}`),
    ...(summary.alreadyApplied ? ['This statement has already been applied.'] : []),
    ...(applied || confirm + reopen + flag > 0 ? [changes] : []),
    ...(openedCases > 0 ? [`Cases opened: ${openedCases}. See "case list".`] : []),
    ...summary.gaps.map((gap) => `Gap in coverage: no statement covers ${gap.from} to ${gap.to}.`),
    ...summary.waiting.flatMap(({ reason, count, text, rrns }) => [
      `Still waiting, ${count}: ${text}.${formatTrustHint(trustConditions[reason], controls)}`,
      `  ${rrns.join(' ')}${count > rrns.length ? ' …' : ''}`,
    ]),
  ]
}

const formatTrustHint = (condition: string | undefined, { trustsAbsence }: ControlNames): string =>
  condition === undefined ? '' : ` If ${condition}, use ${trustsAbsence}.`

export function formatStatementStatus({ issuer, coveredTo, applying }: StatementStatus): [string, string] {
  const coverage = coveredTo === null ? 'none applied' : `applied up to ${coveredTo}`
  return ['Statements', `${issuer}: ${coverage}${applying ? `; ${applying.file}: ${applying.progress}` : ''}`]
}
