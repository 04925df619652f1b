import { formatDuration, formatTimestamp } from '../runtime/format-time.ts'
import { recordTypes } from '../store/record-types.ts'
import type { Store } from '../store/store.ts'
import { type CoverageGap, listAppliedStatements, listCoverageGaps } from './applied-statements.ts'
import type { Problem } from './problems.ts'
import { readRecordPages } from './record-batches.ts'

/** The property names are the keys of an entry of `statements` in `status --json`. */
export interface StatementStatus {
  issuer: string
  coveredTo: string | null
  gaps: CoverageGap[]
  isLate: boolean
  rejected: { file: string; reason: string }[]
  applying: { file: string; progress: string } | null
}

/** `statements` has an entry for each issuer that has a watched directory or an applied statement. */
export async function readStatementStatus(
  store: Store,
  issuerNames: readonly string[],
): Promise<{ statements: StatementStatus[]; openCases: number; problems: Problem[] }> {
  const statements: StatementStatus[] = []
  const problems: Problem[] = []
  const nowMs = store.nowMs()
  let isAnyWatched = false
  for (const issuer of issuerNames) {
    const applied = await listAppliedStatements(store, issuer)
    const watch = (await store.queries.findRecord(recordTypes.statementWatch.formatName(issuer)))?.value
    if (watch === undefined && applied.length === 0) continue
    isAnyWatched ||= watch !== undefined
    const coveredToMs = applied.length > 0 ? Math.max(...applied.map(({ toMs }) => toMs)) : undefined
    const uncoveredMs = nowMs - (coveredToMs ?? watch?.sinceMs ?? nowMs)
    const { lease } = watch ?? {}
    const status: StatementStatus = {
      issuer,
      coveredTo: coveredToMs === undefined ? null : formatTimestamp(coveredToMs),
      gaps: listCoverageGaps(applied),
      isLate: watch !== undefined && uncoveredMs > watch.lateAfterMs,
      rejected: watch ? await listRejectedFiles(store, issuer) : [],
      applying: lease && lease.untilMs > nowMs ? { file: lease.file, progress: lease.progress } : null,
    }
    statements.push(status)
    if (status.isLate)
      problems.push([
        'statement_late',
        `The statement of ${issuer} is late: none covers the last ${formatDuration(uncoveredMs)}.`,
      ])
    for (const { from, to } of applied.at(-1)?.expectsContinuity ? status.gaps : [])
      problems.push([
        'statement_gap',
        `The statements of ${issuer} have a gap from ${from} to ${to}. Apply the missing statement.`,
      ])
    for (const { file, reason } of status.rejected)
      problems.push(['statement_rejected', `The statement ${file} of ${issuer} was rejected: ${reason}`])
  }
  const openCases = await store.queries.countRecords(recordTypes.openCase.prefix)
  // Whoever runs `reconcile` has already seen its differences.
  if (isAnyWatched && openCases > 0)
    problems.push(['cases_open', `Open reconciliation cases: ${openCases}. See "case list".`])
  return { statements, openCases, problems }
}

async function listRejectedFiles(store: Store, issuer: string): Promise<StatementStatus['rejected']> {
  const files = recordTypes.statementFile.selectSegment(issuer)
  const records = (await Array.fromAsync(readRecordPages(store, files.prefix))).flat()
  return records.flatMap(({ name, value: { rejection } }) =>
    rejection ? { file: files.parseId(name), reason: rejection.reason } : [],
  )
}
