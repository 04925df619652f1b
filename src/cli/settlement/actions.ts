import { stringify } from 'csv-stringify/sync'
import { describeDifference } from '../../admin/batch-differences.ts'
import {
  type BatchView,
  type CurrencyView,
  isBatchSettled,
  requestSettlement,
  type TotalsView,
  toBatchView,
} from '../../admin/batches.ts'
import { buildDailyReport, type DailyReport } from '../../admin/daily-report.ts'
import { listHealthyNodeNames } from '../../admin/nodes.ts'
import { resolveIssuerProfile } from '../../config/resolve-issuers.ts'
import { BusinessCalendar } from '../../domain/business-day.ts'
import { TemplateProfile } from '../../profiles/template-profile.ts'
import { sleep, systemClock } from '../../runtime/clock.ts'
import { findClosedBatch } from '../../store/batch-queries.ts'
import { openOperatorContext } from '../admin/context.ts'
import type { ConfigOptions } from '../options.ts'
import { formatTable, printResult } from '../output.ts'
import { selectIssuer } from '../select-issuer.ts'

const pollMs = 100
const reportedTypes = ['debit', 'debitReversal', 'credit', 'creditReversal'] as const
const totalsHeader = [
  'DEBITS',
  'AMOUNT',
  'REVERSED',
  'AMOUNT',
  'CREDITS',
  'AMOUNT',
  'REVERSED',
  'AMOUNT',
  'NET',
]

const formatTotals = (totals: TotalsView): string[] => [
  ...reportedTypes.flatMap((type) => [String(totals[type].count), totals[type].amount]),
  totals.net,
]

export async function settleBatch(
  options: ConfigOptions & { issuer?: string; timeout: number },
): Promise<void> {
  await using operator = await openOperatorContext(options)
  const { store, config } = operator
  const entry = selectIssuer(config, options.issuer)
  const { name } = entry
  const { issuer, settings } = resolveIssuerProfile(config, entry)
  if (!new TemplateProfile(settings).settlement.hasTotalsFields)
    throw new Error(`the settlement message of ${name} has no totals; see "profile show"`)
  if ((await listHealthyNodeNames(store)).length === 0)
    throw new Error('no daemon is running, so nothing can be sent to the host; start it with "serve"')

  const calendar = new BusinessCalendar(settings.timeZone, issuer.cutover)
  const number = await requestSettlement(operator, name, calendar.findDay(store.nowMs()).date)
  const deadlineAtMs = performance.now() + options.timeout * 1000
  while (!(await isBatchSettled(store, name, number)) && performance.now() < deadlineAtMs)
    await sleep(systemClock, pollMs)
  const batch = await findClosedBatch(store, name, number)
  if (batch === undefined)
    throw new Error(`no daemon has closed batch ${number} of ${name} yet; see "status"`)
  const view = toBatchView(name, batch)
  const isBalanced = view.currencies?.every(({ status }) => status === 'balanced') ?? false
  printResult(options.json, { ...view, isBalanced }, () => formatBatch(view))
  if (!isBalanced) process.exitCode = 1
}

function formatBatch({ issuer, batch, businessDate, currencies }: BatchView): string[] {
  const title = `Batch ${batch} of ${issuer}, business date ${businessDate}`
  if (currencies === null) return [`${title}, is closed. The daemon will send its totals; see "status".`]
  if (currencies.length === 0) return [`${title}, has no financial messages. Nothing was sent.`]
  const rows = currencies.flatMap((view) =>
    listSides(view).map(([side, totals]) => [view.currency, side, ...formatTotals(totals)]),
  )
  return [
    title,
    ...formatTable(['CURRENCY', 'SIDE', ...totalsHeader], rows),
    ...currencies.map((view) => `${view.currency}: ${describeStatus(view)}.`),
  ]
}

const listSides = ({ gateway, host }: CurrencyView): [string, TotalsView][] =>
  host
    ? [
        ['gateway', gateway],
        ['host', host],
      ]
    : [['gateway', gateway]]

function describeStatus(view: CurrencyView): string {
  if (view.status === 'balanced') return 'in balance'
  if (view.status === 'pending')
    return 'no response yet; the daemon repeats the request until the host responds'
  return view.status === 'not_sent' ? 'not sent to the host' : `out of balance: ${describeDifference(view)}`
}

export async function printReport(
  options: ConfigOptions & { date: string; issuer?: string; csv?: boolean },
): Promise<void> {
  await using operator = await openOperatorContext(options)
  const { config } = operator
  const issuers = options.issuer === undefined ? config.issuers : [selectIssuer(config, options.issuer)]
  const names = issuers.map(({ name }) => name)
  const report = await buildDailyReport(operator.store, names, options.date)
  if (options.csv) process.stdout.write(formatCsv(report))
  else printResult(options.json, report, () => formatReport(report))
}

function formatReport({ date, rows, batches }: DailyReport): string[] {
  if (rows.length === 0 && batches.length === 0) return [`No operations have business date ${date}.`]
  const clientRows = rows.map((row) => [
    row.issuer,
    row.client,
    row.currency,
    row.kind,
    row.isFinancial ? 'yes' : 'no',
    ...formatTotals(row),
  ])
  const batchRows = batches.flatMap((view) =>
    listSides(view).map(([side, totals]) => [
      view.issuer,
      String(view.batch),
      view.currency,
      side,
      ...formatTotals(totals),
    ]),
  )
  return [
    `Business date ${date}`,
    ...formatTable(['ISSUER', 'CLIENT', 'CURRENCY', 'KIND', 'FINANCIAL', ...totalsHeader], clientRows),
    '',
    ...formatTable(['ISSUER', 'BATCH', 'CURRENCY', 'SIDE', ...totalsHeader], batchRows),
    ...batches.map(
      (view) => `${view.issuer}, batch ${view.batch}, ${view.currency}: ${describeStatus(view)}.`,
    ),
    ...(batches.length === 0 ? ['No batch of this date has been settled.'] : []),
  ]
}

/** `row` is `client` for a client's totals, and `gateway` or `host` for one side of a batch. */
function formatCsv({ date, rows, batches }: DailyReport): string {
  const totalsColumns = ['debit', 'debit_reversal', 'credit', 'credit_reversal'].flatMap((type) => [
    `${type}_count`,
    `${type}_amount`,
  ])
  return stringify([
    [
      'date',
      'row',
      'issuer',
      'batch',
      'client',
      'currency',
      'kind',
      'financial',
      ...totalsColumns,
      'net',
      'status',
    ],
    ...rows.map((row) => [
      date,
      'client',
      row.issuer,
      '',
      row.client,
      row.currency,
      row.kind,
      String(row.isFinancial),
      ...formatTotals(row),
      '',
    ]),
    ...batches.flatMap((view) =>
      listSides(view).map(([side, totals]) => [
        date,
        side,
        view.issuer,
        view.batch,
        '',
        view.currency,
        '',
        'true',
        ...formatTotals(totals),
        view.status,
      ]),
    ),
  ])
}
