import { hash } from 'node:crypto'
import type { IssuerSettings } from '../gateway/issuer.ts'
import { type Coverage, getStatementEndMs } from '../reconciliation/compare-row.ts'
import type { StatementFormat } from '../reconciliation/csv/format.ts'
import { readStatement, UnreadableStatementError } from '../reconciliation/csv/read-statement.ts'
import type { FileSummary } from '../reconciliation/csv/row-reader.ts'
import type { Difference } from '../reconciliation/difference.ts'
import { type ReconciliationAction, StatementComparison } from '../reconciliation/statement-comparison.ts'
import { findStatementPeriod, type PeriodSettings } from '../reconciliation/statement-period.ts'
import { StatementTable } from '../reconciliation/statement-table.ts'
import type { WaitSummary } from '../reconciliation/wait-reasons.ts'
import { formatTimestamp } from '../runtime/format-time.ts'
import { readClockSteps } from '../store/clock-step-log.ts'
import type { Period } from '../store/paginated-queries.ts'
import type { AppliedStatement } from '../store/statement-records.ts'
import {
  type CoverageGap,
  deleteExpiredStatements,
  listAppliedStatements,
  listCoverageGaps,
  saveAppliedStatement,
} from './applied-statements.ts'
import type { OperatorContext } from './audited-updater.ts'
import { closeResolvedCases, openCases } from './cases.ts'
import { markPeriodReconciled } from './lost-periods.ts'
import { applyReconciliationActions } from './reversal-actions.ts'

/** The settings of an issuer that reconciliation needs. */
export interface StatementIssuer extends Pick<IssuerSettings, 'confirm' | 'quietMs' | 'recheckMs'> {
  readonly name: string
  readonly assignsRrn: boolean
  readonly timeZone: string
  readonly cutover?: string | undefined
  readonly format: StatementFormat
  readonly periodSettings: PeriodSettings
  readonly skewSeconds?: number | undefined
}

export interface StatementInput {
  readonly name: string
  readonly bytes: AsyncIterable<Buffer>
  /** Zero if unknown. */
  readonly byteCount: number
  readonly writtenAtMs: number
}

export interface ReconcileOptions {
  readonly issuer: StatementIssuer
  /** If absent, the issuer's settings find it in the file's name or contents. */
  readonly period?: Period | undefined
  /** Without it, nothing is written. */
  readonly apply?: boolean | undefined
  readonly trustsAbsence?: boolean | undefined
  onProgress?(text: string): void
  onDifferences?(differences: Difference[]): unknown
}

/** The property names are the keys of `reconcile --json`. */
export interface ReconciliationSummary {
  issuer: string
  from: string
  to: string
  rows: number
  differenceCount: number
  /** Control totals that disagree with the rows, and a truncated last row. */
  defects: readonly string[]
  applied: boolean
  alreadyApplied: boolean
  /** The count of each action applied or, without `apply`, proposed. */
  reversals: Record<ReconciliationAction['action'], number>
  waiting: WaitSummary[]
  otherRows: FileSummary['otherRows']
  openedCases: number
  gaps: CoverageGap[]
}

const defaultSkewSeconds = 300
/** More differences than this are a problem with the file, not with single operations. */
const maxCaseCount = 10_000

const formatProgress = (stage: string, done: number, total: number): string =>
  total > 0 ? `${stage} ${Math.floor((100 * done) / total)}%` : stage

/** Previews or applies a statement. Throws `UnreadableStatementError`, and writes nothing, if it cannot be used. */
export async function reconcileStatement(
  operator: OperatorContext,
  input: StatementInput,
  options: ReconcileOptions,
): Promise<ReconciliationSummary> {
  const { store } = operator
  const { issuer, apply = false, trustsAbsence = false, onProgress } = options
  const { name } = input
  using table = new StatementTable()
  const file = await readStatement(
    { name, bytes: trackProgress(input, options), format: issuer.format },
    table,
  )
  const statements = await listAppliedStatements(store, issuer.name)
  const { id, ...times } = resolveCoverage(input, file, options, statements, store.nowMs())
  const coverage = { ...times, clockSteps: await readClockSteps(store) }
  const previous = statements.find((each) => each.id === id)

  const comparison = new StatementComparison(store, issuer.name, coverage, file, { ...issuer, statements })
  const differences: Difference[] = []
  let differenceCount = 0
  for await (const page of comparison.findDifferences(table)) {
    onProgress?.(formatProgress('Comparing', comparison.comparedRowCount, file.rowCount))
    if (page.length === 0) continue
    differenceCount += page.length
    differences.push(...page.slice(0, maxCaseCount - differences.length))
    await options.onDifferences?.(page)
  }
  const { actions, waiting } = comparison.getResult(trustsAbsence)
  const reportedActions = apply
    ? await applyReconciliationActions(operator, actions, { name, coverage, issuer })
    : actions

  const { fromMs, toMs, writtenAtMs } = coverage
  const period = { issuer: issuer.name, from: formatTimestamp(fromMs), to: formatTimestamp(toMs) }
  const source = { ...period, file: name }
  const openedCases = apply ? await openCases(store, source, differences) : 0
  if (apply) {
    const confirmedRrns = reportedActions.flatMap(({ action, rrn }) => (action === 'confirm' ? rrn : []))
    const isReplacement = !previous && file.defects.length === 0 && differenceCount === differences.length
    await closeResolvedCases(
      operator,
      source,
      new Set(confirmedRrns),
      isReplacement ? differences : undefined,
    )
  }
  if (apply && (!previous || (trustsAbsence && !previous.trustsAbsence))) {
    if (file.defects.length === 0) await markPeriodReconciled(operator, issuer.name, coverage)
    const { sha256, rowCount, layoutKey } = file
    const { evidence, history } = comparison
    const statement: AppliedStatement = {
      ...{ id, issuer: issuer.name, name, sha256, fromMs, toMs, writtenAtMs, appliedAtMs: store.nowMs() },
      ...{ rowCount, differenceCount, layoutKey, trustsAbsence },
      actor: operator.actor,
      isJournal: history.isJournal,
      completeness: comparison.summarizeCompleteness(),
      signs: evidence.signs,
      isEvidenceComplete: evidence.isComplete,
      expectsContinuity: issuer.confirm !== 'inquiry',
    }
    await saveAppliedStatement(store, statement, evidence.exceptionsBySeq)
    await deleteExpiredStatements(
      store,
      statements.filter((each) => each !== previous),
    )
  }

  const reversals = { confirm: 0, reopen: 0, flag: 0 }
  for (const { action } of reportedActions) reversals[action]++
  return {
    ...period,
    rows: file.rowCount,
    differenceCount,
    defects: file.defects,
    applied: apply,
    alreadyApplied: previous !== undefined,
    reversals,
    waiting,
    otherRows: file.otherRows,
    openedCases,
    gaps: listCoverageGaps([...statements, coverage]),
  }
}

async function* trackProgress(
  { bytes, byteCount }: StatementInput,
  { onProgress }: ReconcileOptions,
): AsyncGenerator<Buffer> {
  let readByteCount = 0
  for await (const chunk of bytes) {
    readByteCount += chunk.length
    onProgress?.(formatProgress('Reading', readByteCount, byteCount))
    yield chunk
  }
}

/** `id` is the same whenever the same contents are applied to the same period with the same settings. */
function resolveCoverage(
  { name, writtenAtMs }: StatementInput,
  file: FileSummary & { sha256: string },
  { issuer, period, trustsAbsence }: ReconcileOptions,
  statements: readonly AppliedStatement[],
  nowMs: number,
): { id: string } & Omit<Coverage, 'clockSteps'> {
  const { fromMs, toMs } = period ?? findStatementPeriod({ ...file, name }, issuer.periodSettings, issuer)
  const endMs = getStatementEndMs(toMs, writtenAtMs, nowMs)
  if (endMs <= fromMs) {
    if (period) throw new Error(`${name} was written before the start of the given period`)
    throw new UnreadableStatementError(
      `${name} was written before its period began; check statement.sentNextDay`,
    )
  }
  const identity = [issuer.name, file.sha256, fromMs, toMs, issuer.format, endMs < toMs && writtenAtMs]
  const id = hash('sha256', JSON.stringify(identity)).slice(0, 16)
  // A copy under another date would count each posting twice, and hide that date's own rows.
  const original = statements.find(
    (each) => each.sha256 === file.sha256 && (each.toMs <= fromMs || each.fromMs >= toMs),
  )
  if (original && file.rowCount > 0 && (original.isJournal || period === undefined))
    throw new UnreadableStatementError(
      `${name} was not applied: it has the same contents as ${original.name}, which covers another period`,
    )
  const coveredToMs = statements.find((each) => each.id === id)?.toMs ?? endMs
  return {
    id,
    fromMs,
    toMs: coveredToMs,
    skewMs: (issuer.skewSeconds ?? defaultSkewSeconds) * 1000,
    // A redundant reversal moves no money, so listed rows get a skew tolerance only if it is explicit.
    listedRowSkewMs: (issuer.skewSeconds ?? 0) * 1000,
    quietMs: issuer.quietMs,
    writtenAtMs: trustsAbsence ? coveredToMs : writtenAtMs,
  }
}
