import type { Operation, State, StoredResult } from '../domain/operation.ts'
import { getReversalStage, type ReversalStage } from '../domain/reversal.ts'
import { packFields, unpackFields } from '../iso/packed-fields.ts'
import { readRequestAttributes } from '../iso/request-attributes.ts'
import { packAssignment, packPostings, unpackAssignment } from './batch-mapper.ts'
import type { RecordName, StoredRecord } from './record-types.ts'
import { causeMapper, fromStoredReversal, observedResponseMapper, toStoredReversal } from './stored-names.ts'

export const operationColumns =
  'seq, version, family, client, key, reference, issuer, created_at, state, debt, owed_at, due_at, detail'

/** Searched values have a column. The others are a JSON array, because property names would double the row size. */
export type OperationRow = [
  seq: number,
  version: number,
  /** The column `family`. Null on an original, which keeps originals out of that index. */
  rootSeq: number | null,
  client: string,
  key: string,
  reference: string | null,
  issuer: string,
  createdAt: number,
  state: State,
  reversalStage: ReversalStage | null,
  reversalScheduledAt: number | null,
  dueAt: number | null,
  detail: string,
]

export const recordColumns = 'name, version, queue, due_at, value'

/** A null value deletes the record. */
export type RecordRow = [
  name: string,
  version: number,
  queue: string | null,
  dueAt: number | null,
  value: string | null,
]

/** Starts each fingerprint of format 2. One without it is of format 1, and covers the whole PAN. */
export const fingerprintPrefix = '2.'

/** The index of an operation's postings in `detail`, where SQL reads them. */
export const postingsIndex = 28

/** The row that replaces the operation as it was read. */
export function operationToRow(operation: Operation): OperationRow {
  const { seq, rootSeq, createdAtMs, result, dueAtMs } = operation
  const reversalStage = getReversalStage(operation)
  // JSON.stringify is twice as fast if every string is flat, so the long ones are built with `join`.
  // The order is the stored format: add at the end. A fingerprint of format 1 is erased with its card.
  const detail = [
    operation.id,
    operation.originalId,
    operation.encryptedCard !== null || operation.fingerprint.startsWith(fingerprintPrefix)
      ? operation.fingerprint
      : '',
    operation.channel,
    operation.kind,
    operation.traceId,
    operation.rateReference,
    operation.amountMinor,
    operation.currency,
    Number(operation.acceptsPartial),
    operation.bin,
    operation.last4,
    operation.encryptedCard,
    operation.acquirer,
    operation.mti,
    operation.stan,
    operation.rrn,
    operation.transmissionTime,
    packMessages(operation),
    operation.attempt,
    operation.attemptedAtMs - createdAtMs,
    result && trimTrailingNulls(packResult(result)),
    observedResponseMapper.toStored(operation.observedResponse),
    operation.capturedMinor,
    operation.refundedMinor,
    operation.reversal && toStoredReversal(operation.reversal),
    operation.history.length > 0 ? operation.history : null,
    packAssignment(operation),
    packPostings(operation),
    operation.review,
    operation.adviceDeclineCode,
    operation.reportedKind,
    operation.adjustmentIndex,
    operation.hostRrn,
    operation.responseValues,
    operation.totals,
    operation.isNonFinalCapture ? 1 : null,
    operation.remainderMinor,
    operation.expiresAtMs,
    operation.isExpired ? 1 : null,
    packPaymentData(operation),
    operation.referencedId,
  ]
  return [
    seq,
    operation.version + 1,
    rootSeq === seq ? null : rootSeq,
    operation.client,
    operation.key,
    operation.reference,
    operation.issuer,
    createdAtMs,
    operation.state,
    reversalStage,
    (reversalStage && operation.reversal?.scheduledAtMs) ?? null,
    dueAtMs === null ? null : Math.ceil(dueAtMs),
    JSON.stringify(trimTrailingNulls(detail)),
  ]
}

export function rowToOperation(row: OperationRow): Operation {
  const [seq, version, rootSeq, client, key, reference, issuer, createdAtMs, state, , , dueAtMs] = row
  const detail = JSON.parse(row[12])
  const [requestRecord = null, responseRecord = null] = detail[18].length % 2 === 1 ? detail[18].pop() : []
  const fields = unpackFields(detail[18])
  return {
    seq,
    version,
    id: detail[0],
    rootSeq: rootSeq ?? seq,
    originalId: detail[1],
    client,
    key,
    fingerprint: detail[2],
    channel: detail[3],
    kind: detail[4],
    createdAtMs,
    traceId: detail[5],
    reference,
    rateReference: detail[6],
    amountMinor: detail[7],
    currency: detail[8],
    acceptsPartial: detail[9] === 1,
    bin: detail[10],
    last4: detail[11],
    encryptedCard: detail[12],
    acquirer: detail[13],
    issuer,
    mti: detail[14],
    stan: detail[15],
    rrn: detail[16],
    transmissionTime: detail[17],
    fields,
    request: readRequestAttributes(detail[14], fields, detail[3] === 'socket'),
    requestRecord,
    responseRecord,
    attempt: detail[19],
    attemptedAtMs: createdAtMs + detail[20],
    state,
    dueAtMs,
    result: detail[21] && unpackResult(detail[21]),
    observedResponse: observedResponseMapper.fromStored(detail[22]),
    capturedMinor: detail[23] ?? null,
    refundedMinor: detail[24] ?? null,
    reversal: detail[25] ? fromStoredReversal(detail[25]) : null,
    history: detail[26] ?? [],
    review: detail[29] ?? null,
    adviceDeclineCode: detail[30] ?? null,
    reportedKind: detail[31] ?? null,
    adjustmentIndex: detail[32] ?? null,
    hostRrn: detail[33] ?? null,
    responseValues: detail[34] ?? null,
    totals: detail[35] ?? null,
    isNonFinalCapture: detail[36] === 1,
    remainderMinor: detail[37] ?? null,
    expiresAtMs: detail[38] ?? null,
    isExpired: detail[39] === 1,
    paymentData: detail[40] ?? null,
    referencedId: detail[41] ?? null,
    assignment: unpackAssignment(detail[27], detail[postingsIndex]),
  }
}

/** The wire records follow the fields. At the end of `detail`, they would add some 20 nulls to every row. */
function packMessages({ fields, requestRecord, responseRecord }: Operation): unknown[] {
  const packed: unknown[] = packFields(fields)
  const records = trimTrailingNulls([requestRecord, responseRecord])
  if (records.length > 0) packed.push(records)
  return packed
}

/** The address is erased with the card. */
const packPaymentData = ({ paymentData, encryptedCard }: Operation): Operation['paymentData'] =>
  paymentData?.address && encryptedCard === null ? { ...paymentData, address: undefined } : paymentData

function trimTrailingNulls(values: unknown[]): unknown[] {
  while (values.at(-1) === null) values.pop()
  return values
}

const packResult = (result: StoredResult): unknown[] => [
  result.status,
  causeMapper.toStored(result.cause),
  result.code,
  result.responseMti,
  result.authorizationCode,
  result.approvedMinor,
  result.latencyMs,
  result.responseFields,
  result.reversalSendCount,
  result.hostRrn,
  result.cardChecks,
  result.declineReason,
]

const unpackResult = (values: ReturnType<typeof JSON.parse>): StoredResult => ({
  status: values[0],
  cause: causeMapper.fromStored(values[1]),
  code: values[2],
  responseMti: values[3],
  authorizationCode: values[4],
  approvedMinor: values[5],
  latencyMs: values[6],
  responseFields: values[7] ?? null,
  reversalSendCount: values[8] ?? null,
  hostRrn: values[9] ?? null,
  cardChecks: values[10] ?? null,
  declineReason: values[11] ?? null,
})

export function recordToRow({ name, value, due }: StoredRecord, readVersion: number): RecordRow {
  const json = value === undefined ? null : JSON.stringify(value)
  return [name, readVersion + 1, due?.queue ?? null, due ? Math.ceil(due.atMs) : null, json]
}

export function rowToRecord<Value>([storedName, , queue, atMs, json]: RecordRow): StoredRecord<Value> {
  const name = storedName as RecordName<Value>
  const value = JSON.parse(json ?? 'null')
  return queue === null || atMs === null ? { name, value } : { name, value, due: { queue, atMs } }
}
