import { formatDifference, formatSummary } from '../../admin/format-reconciliation.ts'
import { reconcileFile } from '../../admin/reconcile-file.ts'
import { resolveStatementIssuer } from '../../config/resolve-statements.ts'
import { UnreadableStatementError } from '../../reconciliation/csv/read-statement.ts'
import type { ConfigOptions } from '../options.ts'
import { selectIssuer } from '../select-issuer.ts'
import { createStdoutWriter, openOperatorContext, parsePeriod } from './context.ts'

interface ReconcileOptions extends ConfigOptions {
  from?: number
  to?: number
  issuer?: string
  apply?: boolean
  decimal?: 'point' | 'comma'
  skewSeconds?: number
  trustAbsence?: boolean
}

const exitCodes = { differences: 1, unreadableFile: 2 }
const controlNames = { apply: '--apply', trustsAbsence: '--trust-absence' }
const progressLogIntervalMs = 5000

export async function reconcileCommand(file: string, options: ReconcileOptions): Promise<void> {
  try {
    await printReconciliation(file, options)
  } catch (error) {
    if (!(error instanceof UnreadableStatementError)) throw error
    console.error(`error: ${error.message}`)
    if (error.needsDecimalMark)
      console.error('--decimal point or --decimal comma sets statement.decimal for one run')
    process.exitCode = exitCodes.unreadableFile
  }
}

async function printReconciliation(file: string, options: ReconcileOptions): Promise<void> {
  const { from, to, json } = options
  const period = from === undefined || to === undefined ? undefined : parsePeriod({ ...options, from, to })
  await using operator = await openOperatorContext(options)
  const settings = resolveStatementIssuer(operator.config, selectIssuer(operator.config, options.issuer))
  if (period === undefined && (!settings.isPeriodInFile || (from ?? to) !== undefined))
    throw new Error("give both --from and --to, or give neither and set the issuer's statement.period")
  const issuer = {
    ...settings,
    format: { ...settings.format, decimal: options.decimal ?? settings.format.decimal },
    skewSeconds: options.skewSeconds ?? settings.skewSeconds,
  }

  using progress = new ProgressLine()
  const write = createStdoutWriter()
  const jsonStart = '{"differences":['
  let hasOutput = false
  const summary = await reconcileFile(operator, file, {
    issuer,
    period,
    apply: options.apply,
    trustsAbsence: options.trustAbsence,
    onProgress: (text) => progress.show(text),
    onDifferences(page) {
      progress.clear()
      const jsonPrefix = hasOutput ? ',' : jsonStart
      hasOutput = true
      return write(
        json ? jsonPrefix + JSON.stringify(page).slice(1, -1) : `${page.map(formatDifference).join('\n')}\n`,
      )
    },
  })
  progress.clear()
  if (period && Date.parse(summary.to) < period.toMs)
    console.error(`--to is in the future, so the statement is taken to end at ${summary.to}`)
  const jsonEnd = `${hasOutput ? '' : jsonStart}],${JSON.stringify(summary).slice(1)}`
  await write(`${json ? jsonEnd : formatSummary(summary, controlNames).join('\n')}\n`)
  if (summary.differenceCount + summary.defects.length > 0) process.exitCode = exitCodes.differences
}

/** Shows progress on stderr: on one line of a terminal, or else on a new line every `progressLogIntervalMs`. */
class ProgressLine implements Disposable {
  #currentText = ''
  #loggedAtMs = performance.now()

  show(text: string): void {
    if (process.stderr.isTTY) this.#draw(text)
    else if (performance.now() - this.#loggedAtMs >= progressLogIntervalMs) {
      this.#loggedAtMs = performance.now()
      console.error(text)
    }
  }

  clear(): void {
    this.#draw('')
  }

  [Symbol.dispose](): void {
    this.clear()
  }

  #draw(text: string): void {
    if (process.stderr.isTTY && text !== this.#currentText) process.stderr.write(`\r\x1b[K${text}`)
    this.#currentText = text
  }
}
