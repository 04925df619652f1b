import { formatDifference, formatSummary } from '../../admin/format-reconciliation.ts'
import { formatConsoleActor, type StatementUpload } from '../../admin/operator-actions.ts'
import type { Config } from '../../config/load-config.ts'
import { resolveStatementIssuer } from '../../config/resolve-statements.ts'
import { runStatementJob } from './worker.ts'

/** The console's form has no control for `trustsAbsence`. */
const controlNames = { apply: 'Apply', trustsAbsence: 'the command "reconcile --trust-absence"' }

/** Resolves to the report's lines. Rejects with the reason if the file cannot be used. */
export async function reconcileUpload(config: Config, upload: StatementUpload): Promise<string[]> {
  const { userName, name, bytes, period, apply, signal } = upload
  const entry = config.issuers.find((issuer) => issuer.name === upload.issuer)
  if (entry === undefined) throw new Error('no issuer has that name')
  const issuer = resolveStatementIssuer(config, entry)
  if (period === undefined && !issuer.isPeriodInFile)
    throw new Error(`Enter From and To: issuer ${issuer.name} has no statement.period setting.`)
  const source = { name, bytes, writtenAtMs: Math.min(upload.writtenAtMs, Date.now()) }
  const job = { config, issuer, actor: formatConsoleActor(userName), source, period, apply }
  const result = await runStatementJob(job, signal, () => {})
  if (!('summary' in result)) throw new Error('failure' in result ? result.failure : result.rejection)
  const { summary, differences } = result
  const omittedCount = summary.differenceCount - differences.length
  return [
    ...formatSummary(summary, controlNames),
    ...(differences.length > 0 ? ['', ...differences.map(formatDifference)] : []),
    ...(omittedCount > 0 ? [`${omittedCount} more differences are not listed here.`] : []),
  ]
}
