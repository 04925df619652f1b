import { decodeTime } from 'ulid'
import { addNetTotals, isZeroNet, type NetTotals, zeroNetTotals } from '../domain/batch.ts'
import { formatAmount } from '../domain/money.ts'
import { getBatchRange } from '../domain/totals-proof.ts'
import {
  listBatchResults,
  maxComparedBatchCount,
  readFinancialReversals,
} from '../gateway/settlement/totals-confirmation.ts'
import { formatDuration } from '../runtime/format-time.ts'
import { findClosedBatch, listClosedBatches } from '../store/batch-queries.ts'
import type { ClosedBatch, CurrencySettlement } from '../store/batch-records.ts'
import { recordTypes } from '../store/record-types.ts'
import type { Store } from '../store/store.ts'
import { type CurrencyView, toCurrencyView } from './batches.ts'
import type { Problem } from './problems.ts'

export interface BatchDifference extends CurrencyView {
  issuer: string
  batch: number
  businessDate: string
  /** The pending reversals that could explain the difference, up to `maxCandidateCount`. */
  candidates: { id: string; rrn: string; amount: string }[]
  candidateCount: number
}

export interface SettlementStatus {
  differences: BatchDifference[]
  problems: Problem[]
}

const maxCandidateCount = 20
const overdueMs = 15 * 60_000

export function describeDifference({ status, difference, responseCode }: CurrencyView): string {
  if (status === 'error')
    return `the host gave no balance status (response code ${responseCode ?? 'missing'})`
  if (difference === null) return 'the host sent no totals of its own'
  const sign = (value: number | string): string =>
    String(value).startsWith('-') ? String(value) : `+${value}`
  const { debitCount, debitAmount, creditCount, creditAmount } = difference
  return `the host has ${sign(debitCount)} debits for ${sign(debitAmount)}, and ${sign(creditCount)} credits for ${sign(creditAmount)}`
}

/**
 * The batches of `issuer` that are out of balance, and that no later batch offsets. Each is listed for a week,
 * and then for as long as it has a pending reversal.
 */
export async function listBatchDifferences(store: Store, issuer: string): Promise<BatchDifference[]> {
  const batches = (await listClosedBatches(store, issuer, maxComparedBatchCount)).reverse()
  const found: (BatchDifference & { isRecent: boolean })[] = []
  for (const currency of new Set(batches.flatMap(({ currencies }) => Object.keys(currencies ?? {})))) {
    const unresolved: { batch: ClosedBatch; settlement: CurrencySettlement; sum: NetTotals | null }[] = []
    for (const [index, { difference }] of listBatchResults(batches, currency).entries()) {
      const batch = batches[index] as ClosedBatch
      const settlement = batch.currencies?.[currency]
      if (!settlement?.response || (difference && isZeroNet(difference))) continue
      unresolved.push({ batch, settlement, sum: zeroNetTotals })
      for (const entry of unresolved)
        entry.sum = entry.sum && difference && addNetTotals(entry.sum, difference)
      const offsetIndex = unresolved.findIndex(({ sum }) => sum !== null && isZeroNet(sum))
      if (offsetIndex >= 0) unresolved.splice(offsetIndex)
    }
    for (const { batch, settlement } of unresolved) {
      const { number, businessDate, closedAtMs } = batch
      const isRecent = store.nowMs() - closedAtMs < 7 * 86_400_000
      found.push({
        issuer,
        batch: number,
        businessDate,
        ...toCurrencyView(currency, settlement, true),
        candidates: [],
        candidateCount: 0,
        isRecent,
      })
    }
  }
  if (found.length === 0) return []
  for await (const page of readFinancialReversals(store, issuer)) {
    for (const operation of page) {
      const { id, rrn, currency, amountMinor } = operation
      const { first, last } = getBatchRange(operation)
      for (const entry of found) {
        if (entry.currency !== currency || entry.batch < first || entry.batch > last) continue
        if (entry.candidateCount++ < maxCandidateCount)
          entry.candidates.push({ id, rrn, amount: formatAmount(amountMinor, currency) })
      }
    }
  }
  return found
    .filter(({ isRecent, candidateCount }) => isRecent || candidateCount > 0)
    .map(({ isRecent: _, ...difference }) => difference)
}

/** Totals never confirm the reversal of an authorization, so those become the oldest that wait. */
async function listUncoveredReversalProblems({ queries }: Store, issuer: string): Promise<Problem[]> {
  if (await queries.findRecord(recordTypes.statementWatch.formatName(issuer))) return []
  const oldest = await queries.paginated.listPendingReversals('unconfirmed', issuer, maxCandidateCount)
  const uncovered = oldest.filter(
    ({ request, reversal }) => request.isAuthorizationOnly && reversal?.step === 'wait',
  )
  const example = uncovered.find(({ kind }) => kind === 'COMPRA') ?? uncovered[0]
  if (example === undefined) return []
  const purchaseAdvice =
    example.kind === 'COMPRA' ? ' If the host accepts purchases as 0200, set purchaseMti.' : ''
  return [
    [
      'reversal_not_in_totals',
      `Issuer ${issuer} has "confirm: totals", which cannot confirm the reversal of an authorization (0100) such as ${example.id}. Apply a statement, or set statement.directory.${purchaseAdvice}`,
    ],
  ]
}

export async function readSettlementStatus(
  store: Store,
  issuerNames: readonly string[],
): Promise<SettlementStatus> {
  const differences: BatchDifference[] = []
  const problems: Problem[] = []
  for (const issuer of issuerNames) {
    differences.push(...(await listBatchDifferences(store, issuer)))
    const open = (await store.queries.findRecord(recordTypes.openBatch.formatName(issuer)))?.value
    if (open?.confirmsByTotals) problems.push(...(await listUncoveredReversalProblems(store, issuer)))
    const unsettled =
      open && open.firstUnsettled < open.number && (await findClosedBatch(store, issuer, open.firstUnsettled))
    const ageMs = unsettled ? store.nowMs() - unsettled.closedAtMs : 0
    if (unsettled && ageMs > overdueMs)
      problems.push([
        'settlement_overdue',
        `Batch ${unsettled.number} of ${issuer} has no settlement response after ${formatDuration(ageMs)}.`,
      ])
  }
  for (const difference of differences) {
    const { issuer, batch, businessDate, currency, candidates, candidateCount } = difference
    const listed = candidates.map(({ id, rrn }) => `${id} (RRN ${rrn})`).join(', ')
    const more = candidateCount > candidates.length ? ` and ${candidateCount - candidates.length} more` : ''
    const explanation =
      candidateCount === 0
        ? 'No pending reversal explains it.'
        : `Reversals that could explain it: ${listed}${more}.`
    problems.push([
      'batch_out_of_balance',
      `Batch ${batch} of ${issuer} (${businessDate}) is out of balance in currency ${currency}: ${describeDifference(difference)}. ${explanation}`,
    ])
  }
  // Ids sort by time, so these are the oldest.
  for (const { value } of await store.queries.paginated.listRecords(
    recordTypes.completion.prefix,
    maxCandidateCount,
  )) {
    const isOverdue = store.nowMs() - decodeTime(value.id) > overdueMs
    if (value.declineCode !== undefined)
      problems.push([
        'completion_failed',
        `The host declined the completion of ${value.id} with code ${value.declineCode}.`,
      ])
    else if (isOverdue) problems.push(['completion_failed', `The completion of ${value.id} has no response.`])
  }
  return { differences, problems }
}
