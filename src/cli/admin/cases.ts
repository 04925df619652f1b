import { listAppliedStatements, listCoverageGaps } from '../../admin/applied-statements.ts'
import { annotateCase, closeCase, listCases, type ReconciliationCase } from '../../admin/cases.ts'
import { formatDifference } from '../../admin/format-reconciliation.ts'
import { formatTimestamp } from '../../runtime/format-time.ts'
import type { ConfigOptions } from '../options.ts'
import { formatTable, printResult, warnIfTruncated } from '../output.ts'
import { openOperatorContext } from './context.ts'

const formatCase = (entry: ReconciliationCase): string[] => [
  `${entry.id}  ${entry.issuer}  ${formatDifference(entry)}`,
  `  ${entry.openedAt}  opened from ${entry.file}`,
  ...entry.notes.map(({ at, actor, text }) => `  ${at}  ${actor}: ${text}`),
]

export async function printCases(
  options: ConfigOptions & { limit: number; closed?: boolean; issuer?: string },
): Promise<void> {
  await using operator = await openOperatorContext(options)
  const cases = await listCases(operator.store, options)
  printResult(options.json, cases, () => (cases.length === 0 ? ['No cases.'] : cases.flatMap(formatCase)))
  warnIfTruncated(cases, options)
}

export async function annotateCaseCommand(id: string, note: string, options: ConfigOptions): Promise<void> {
  await using operator = await openOperatorContext(options)
  const updated = await annotateCase(operator, id, note)
  printResult(options.json, updated, () => formatCase(updated))
}

export async function closeCaseCommand(id: string, options: ConfigOptions & { note: string }): Promise<void> {
  await using operator = await openOperatorContext(options)
  const closed = await closeCase(operator, id, options.note)
  printResult(options.json, closed, () => [`Case ${id} is closed.`])
}

export async function printStatements(options: ConfigOptions): Promise<void> {
  await using operator = await openOperatorContext(options)
  const byIssuer = await Promise.all(
    operator.config.issuers.map(async ({ name }) => ({
      issuer: name,
      applied: await listAppliedStatements(operator.store, name),
    })),
  )
  const statements = byIssuer
    .flatMap(({ applied }) => applied)
    .map(({ issuer, name, fromMs, toMs, rowCount, differenceCount, appliedAtMs, actor }) => ({
      issuer,
      file: name,
      from: formatTimestamp(fromMs),
      to: formatTimestamp(toMs),
      rows: rowCount,
      differenceCount,
      appliedAt: formatTimestamp(appliedAtMs),
      actor,
    }))
  const gaps = byIssuer.flatMap(({ issuer, applied }) =>
    listCoverageGaps(applied).map((gap) => ({ issuer, ...gap })),
  )
  const header = ['Issuer', 'File', 'From', 'To', 'Rows', 'Differences', 'Applied', 'By']
  printResult(options.json, { statements, gaps }, () => [
    ...(statements.length === 0 ? ['No statement has been applied.'] : []),
    ...formatTable(
      header,
      statements.map((statement) => Object.values(statement).map(String)),
    ),
    ...gaps.map(({ issuer, from, to }) => `Gap for ${issuer}: ${from} to ${to}.`),
  ])
}
