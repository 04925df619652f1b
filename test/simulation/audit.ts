import type { Operation } from '../../src/domain/operation.ts'
import type { Simulator } from '../../src/issuer-sim/index.ts'
import { auditClassification, auditLimits } from './audit-follow-ups.ts'
import { auditWebhooks } from './audit-webhooks.ts'
import type { SimulationEnvironment } from './environment.ts'
import { countFlows } from './flows.ts'
import { auditBalances } from './hold-flows.ts'
import type { InvariantChecker } from './invariant-checker.ts'
import {
  getAllowedAmounts,
  getExpectedEffect,
  getFollowUps,
  getGroupTotals,
  getVoids,
  isExpectedPosted,
  isZeroBalance,
  type LedgerEntry,
  mayBePosted,
  sumOutstanding,
} from './ledger-entries.ts'
import type { LogicalRequest } from './logical-request.ts'
import type { WebhookEndpoint } from './webhook.ts'

interface AuditInput {
  environment: SimulationEnvironment
  requests: LogicalRequest[]
  issuers: Simulator[]
  invariantChecker: InvariantChecker
  webhookEndpoint: WebhookEndpoint
  /** Every operation, read back from the database. */
  rows: Operation[]
}

/** Checks the guarantees against the issuers' ledgers after quiescence. Shares no rules with the gateway. */
export function auditRun(input: AuditInput) {
  const { environment, issuers, requests, invariantChecker } = input
  const ledger = new Map<string, LedgerEntry>()
  for (const operation of issuers.flatMap((issuer) =>
    environment.host.normalizeLedger(issuer.operations()),
  )) {
    const { rrn, mti, timesReceived, originalRrn } = operation
    if (ledger.has(rrn) || (timesReceived > 1 && mti[2] !== '2'))
      environment.reportViolation('key sent twice', `the ledger has ${rrn} twice`)
    const original = ledger.get(originalRrn)
    ledger.set(rrn, { ...operation, original, followUps: [] })
    original?.followUps.push(ledger.get(rrn))
  }
  if (!issuers.every((issuer) => issuer.book().balanced))
    environment.reportViolation('a ledger does not balance', '')
  const payments = requests.filter(({ kind }) => kind !== 'REVERSO')
  const entries = new Map(
    payments.map((request) => [request, ledger.get(findRrn(invariantChecker, request))]),
  )
  for (const [request, entry] of entries) if (entry) entry.request = request

  auditCallers(input, entries)
  for (const request of payments) auditClassification(environment, request, entries)
  for (const entry of ledger.values()) {
    if (!isAuditedByBalances(entry)) auditLimits(environment, entry, invariantChecker.storedByRrn)
    else if (entry.original === undefined) auditBalances(environment, entry, input.rows)
    countFlows(environment, entry)
  }
  auditStore(input, ledger)
  auditWebhooks(environment, input.webhookEndpoint, input.rows)
}

/** The approved payments and increments of hold-flows.ts, whose amounts depend on their whole group. */
const isAuditedByBalances = (entry: LedgerEntry | undefined) =>
  entry?.request?.isHoldFlow &&
  entry.request.approvedMinor !== undefined &&
  (entry.original === undefined || entry.kind === 'increment')

const findRrn = (invariantChecker: InvariantChecker, { key, rrn }: LogicalRequest) =>
  invariantChecker.rrnByTag.get(key) ?? rrn

function auditCallers(
  { environment, invariantChecker }: AuditInput,
  entries: Map<LogicalRequest, LedgerEntry>,
) {
  const unmatchedRrns = new Set(invariantChecker.sentByRrn.keys())
  for (const [request, entry] of entries) {
    const { key, approvedMinor, reversed } = request
    const rrn = findRrn(invariantChecker, request)
    const detail = `${key} ${rrn} was approved for ${approvedMinor ?? 'nothing'}, and ${entry?.standingMinor ?? 0} is outstanding`
    if (request.rrn !== undefined && request.rrn !== rrn)
      environment.reportViolation('one key, two operations', key)
    if (unmatchedRrns.delete(rrn) && request.isUnsent)
      environment.reportViolation('sent, but reported as not sent', `${key} ${rrn}`)
    if (approvedMinor === undefined || reversed === 'yes') {
      const rule =
        reversed === 'yes'
          ? 'a reversed operation is outstanding'
          : 'an amount is outstanding that no caller saw approved'
      if (!isZeroBalance(entry) && getExpectedEffect(request) === 'none')
        environment.reportViolation(rule, detail)
    } else if (
      entry === undefined ||
      !(isAuditedByBalances(entry) || getAllowedAmounts(entry).includes(entry.standingMinor))
    ) {
      const expected = entry ? getAllowedAmounts(entry).join(' or ') : 'a ledger entry'
      environment.reportViolation('the ledger contradicts an approval', `${detail}; expected ${expected}`)
    }
    const isUnacceptable =
      invariantChecker.invalidApprovalRrns.has(rrn) ||
      (approvedMinor < entry?.requestedMinor && !request.acceptsPartial)
    if (approvedMinor !== undefined && isUnacceptable && request.kind !== 'CONSULTA')
      environment.reportViolation('an invalid approval was returned to the caller', detail)
    if (request.isIndeterminate && invariantChecker.storedByRrn.get(rrn)?.state !== 'REVERSADA') {
      environment.reportViolation('an indeterminate operation did not end REVERSADA', `${key} ${rrn}`)
    }
  }
  for (const rrn of unmatchedRrns) environment.reportViolation('a request belongs to no key', rrn)
}

/** Whether the state and totals of the stored operation `row` agree with its ledger `entry`. */
function matchesLedger(row: Operation, entry: LedgerEntry | undefined, rowsByRrn: Map<string, Operation>) {
  const { state, result, capturedMinor } = row
  if (!['APROBADA', 'CAPTURADA', 'DEVUELTA', 'ANULADA'].includes(state)) return isZeroBalance(entry)
  if (entry === undefined) return false
  if (isAuditedByBalances(entry)) return true
  if (['balance', 'void', 'adjustment'].includes(entry.kind)) return state === 'APROBADA'

  const captures = getFollowUps(entry, 'capture')
  if (state === 'ANULADA')
    return sumOutstanding([entry, ...captures]) === 0 && getVoids(entry).some(mayBePosted)
  if (getFollowUps(entry, 'void').some(isExpectedPosted) && sumOutstanding(captures) === 0) return false
  if (sumOutstanding([entry, ...captures]) !== (capturedMinor ?? result.approvedMinor)) return false
  if (entry.kind === 'refund') return state === 'APROBADA'

  const totals = getGroupTotals(entry)
  // The captures of one original share its refunds.
  const sharingRows =
    entry.kind === 'capture' && entry.original
      ? getFollowUps(entry.original, 'capture')
          .map(({ rrn }) => rowsByRrn.get(rrn))
          .filter((each) => each && ['APROBADA', 'DEVUELTA'].includes(each.state))
      : [row]
  // A completion advice may lower the charges below what was refunded, and a share never exceeds its capture.
  const sharedMinor =
    sharingRows.length > 1 ? Math.min(totals.refundedMinor, totals.chargedMinor) : totals.refundedMinor
  if (sharingRows.reduce((sum, each) => sum + (each.refundedMinor ?? 0), 0) !== sharedMinor) return false
  if (totals.refundedMinor > 0 && totals.refundedMinor >= totals.chargedMinor) return state === 'DEVUELTA'
  return state === (entry.standingMinor === 0 ? 'CAPTURADA' : 'APROBADA')
}

function auditStore({ environment, rows }: AuditInput, ledger: Map<string, LedgerEntry>) {
  const rowsByRrn = new Map(rows.filter(({ kind }) => kind !== 'REVERSO').map((row) => [row.rrn, row]))
  for (const row of rows) {
    const { kind, rrn, state, result, reversal } = row
    const isIndeterminate = result?.status === 'INDETERMINADA'
    environment.countOutcome(`ended ${state}`)
    if (result !== null) environment.countOutcome(`cause ${result.cause}`)
    if (state === 'EN_VUELO') environment.reportViolation('left in flight', `${kind} ${rrn}`)
    const isReversedDecline = state === 'RECHAZADA' && reversal?.state === 'REVERSADA'
    if (
      (isIndeterminate || kind === 'REVERSO' || reversal !== null) &&
      state !== 'REVERSADA' &&
      !isReversedDecline
    ) {
      environment.reportViolation(
        'an indeterminate operation did not end REVERSADA',
        `${kind} ${rrn} is ${state}, its reversal ${reversal?.state}`,
      )
    }
    if (kind === 'REVERSO') continue

    const entry = ledger.get(rrn)
    if (!matchesLedger(row, entry, rowsByRrn))
      environment.reportViolation(
        'the store and the ledger differ',
        `${rrn} is ${state}, and ${entry?.standingMinor} is outstanding`,
      )
  }
}
