import type { OperationReport } from '../admin/admin-queries.ts'
import { formatMaskedCard } from '../admin/timeline.ts'
import { getResponseCode } from '../api-contract/result-codes.ts'
import { formatMoney } from '../domain/money.ts'
import type { Operation } from '../domain/operation.ts'
import { listPaymentDataProperties } from './payment-data-properties.ts'
import type { ActionView, OperationDetail, OperationRow } from './view-types.ts'

// The views list their fields explicitly, so that a new stored field does not reach a browser by accident.

export function toOperationRow(operation: Operation): OperationRow {
  const { id, rrn, createdAtMs, client, kind, state, reference } = operation
  const amount = formatMoney(operation.result?.approvedMinor || operation.amountMinor, operation.currency)
  const reversalState = operation.reversal?.state ?? null
  return { id, rrn, createdAtMs, client, kind, state, reversalState, amount, reference }
}

export function toOperationDetail({
  operation,
  related,
  reversal,
  timeline,
  codeMeaning,
}: OperationReport): OperationDetail {
  const { key, channel, issuer, stan, traceId, result, currency } = operation
  const formatIfNonZero = (amountMinor: number | null | undefined): string | null =>
    amountMinor ? formatMoney(amountMinor, currency) : null
  return {
    ...toOperationRow(operation),
    key,
    channel,
    issuer,
    stan,
    hostRrn: operation.hostRrn,
    traceId,
    card: formatMaskedCard(operation),
    result: result && {
      code: getResponseCode(result),
      meaning: codeMeaning ?? null,
      cause: result.cause,
      authorizationCode: result.authorizationCode,
      latencyMs: result.latencyMs,
    },
    requested: formatMoney(operation.amountMinor, currency),
    actions: reversal?.stage ? listReversalActions(operation) : [],
    approved: formatIfNonZero(result?.approvedMinor),
    authorized: formatIfNonZero(operation.totals?.authorizedMinor),
    released: formatIfNonZero(operation.totals?.releasedMinor),
    expiry:
      operation.expiresAtMs === null ? null : { atMs: operation.expiresAtMs, isExpired: operation.isExpired },
    isNonFinalCapture: operation.isNonFinalCapture,
    captured: formatIfNonZero(operation.capturedMinor),
    refunded: formatIfNonZero(operation.refundedMinor),
    reversal,
    paymentData: listPaymentDataProperties(operation),
    related: related.map(toOperationRow),
    timeline,
  }
}

const listReversalActions = ({ id: subject, rrn }: Operation): ActionView[] => [
  {
    name: 'retryReversal',
    subject,
    label: 'Retry now',
    question: `Send the next message of the reversal of ${rrn} now?`,
  },
  {
    name: 'resolveReversal',
    subject,
    label: 'Resolve',
    question: `Confirm that the issuer's ledger shows the reversal of ${rrn}? It becomes REVERSADA, and the merchant is notified.`,
    textLabel: 'Evidence: who checked the ledger, and how',
  },
]
