import { getDeclineReason } from './decline-reasons.ts'
import { noCurrency } from './money.ts'
import {
  appendHistoryEntry,
  appendHistoryNote,
  isAdvice,
  type Operation,
  type PackedFields,
  type Result,
  type ResultCause,
  type StoredFields,
  type StoredResult,
  type WireRecord,
} from './operation.ts'
import type { CardChecks } from './payment-data.ts'
import { scheduleReversal, startReversalCycle } from './reversal.ts'
import { getNextState, type Trigger } from './state-machine.ts'

/** The response to a request, as the issuer's host profile reads it. */
export interface IssuerResponse {
  readonly mti: string
  readonly code: string | undefined
  readonly status: 'approved' | 'partial' | 'declined' | 'indeterminate'
  readonly authorizationCode?: string | undefined
  readonly amountMinor?: number | undefined
  readonly currency?: string | undefined
  readonly hostRrn?: string | undefined
  readonly cardChecks?: CardChecks | undefined
  /** The `code` of a decline, in ISO 8583:1987. */
  readonly standardCode?: string | undefined
  /** The fields that a reversal or a follow-up needs. */
  readonly values?: StoredFields | undefined
  /** The fields that an ISO interface replays. */
  readonly fields: PackedFields | null
  /** The fields that a reversal repeats if this response approves, and the caller is not given the approval. */
  readonly approvalFields?: StoredFields | undefined
  /** Relative to the request's record, so valid only for the attempt that sent that request. */
  readonly record?: WireRecord | undefined
  /** A record that is valid on its own. */
  getHistoryRecord?(): WireRecord
}

/** How an attempt ended. */
export interface Outcome {
  readonly cause: ResultCause
  readonly response?: IssuerResponse
}

const resultsByCause: Record<ResultCause, Result> = {
  approved: 'APROBADA',
  reversal_accepted: 'APROBADA',
  nothing_outstanding: 'APROBADA',
  declined: 'RECHAZADA',
  advice_declined: 'RECHAZADA',
  reversed_before_arrival: 'RECHAZADA',
  no_issuer: 'RECHAZADA',
  cancelled: 'RECHAZADA',
  currency_not_allowed: 'RECHAZADA',
  exceeds_limit: 'RECHAZADA',
  timeout: 'INDETERMINADA',
  disconnected: 'INDETERMINADA',
  expired: 'INDETERMINADA',
  indeterminate_response: 'INDETERMINADA',
  unacceptable_approval: 'INDETERMINADA',
  reversed_in_flight: 'INDETERMINADA',
  reversal_pending: 'INDETERMINADA',
  down: 'NO_ENVIADA',
  circuit_open: 'NO_ENVIADA',
  saturated: 'NO_ENVIADA',
  deadline: 'NO_ENVIADA',
  stan_in_flight: 'NO_ENVIADA',
  security_module_unavailable: 'NO_ENVIADA',
  invalid_pin_block: 'RECHAZADA',
  pin_rate_limited: 'RECHAZADA',
}

const triggers: Record<Result, Trigger> = {
  APROBADA: 'approval',
  RECHAZADA: 'decline',
  INDETERMINADA: 'indeterminate',
  NO_ENVIADA: 'notSent',
}

export const getResult = ({ cause }: Outcome): Result => resultsByCause[cause]

const isApproval = ({ status }: IssuerResponse): boolean => status === 'approved' || status === 'partial'

/** An approval, or an indeterminate response that carries an approval code. */
const mayBeApproval = (response: IssuerResponse): boolean =>
  isApproval(response) ||
  (response.status === 'indeterminate' && /[^0 ]/.test(response.authorizationCode ?? ''))

export function classifyResponse(operation: Operation, response: IssuerResponse): Outcome {
  if (response.status === 'indeterminate') return { cause: 'indeterminate_response', response }
  if (response.status === 'declined') return { cause: 'declined', response }
  if (operation.adviceDeclineCode !== null) return { cause: 'advice_declined', response }
  const isAccepted =
    isAdvice(operation) || operation.kind === 'CONSULTA' || matchesRequest(operation, response)
  return { cause: isAccepted ? 'approved' : 'unacceptable_approval', response }
}

/** Whether the approval is for the requested currency and amount, or for a part that the caller accepts. */
function matchesRequest(operation: Operation, { status, amountMinor, currency }: IssuerResponse): boolean {
  const requestedMinor = operation.amountMinor
  if (currency !== undefined && operation.currency !== noCurrency && currency !== operation.currency)
    return false
  if (status === 'approved' && (amountMinor ?? requestedMinor) === requestedMinor) return true
  return (
    operation.acceptsPartial && amountMinor !== undefined && amountMinor > 0 && amountMinor <= requestedMinor
  )
}

/** Applies the link's `outcome` of `attempt`, whatever the operation's state has become since it was sent. */
export function applyOutcome(
  operation: Operation,
  attempt: number,
  outcome: Outcome,
  nowMs: number,
): Operation {
  if (operation.state !== 'EN_VUELO') return applyLateResponse(operation, outcome.response, nowMs)
  if (isAdvice(operation)) return applyAdviceOutcome(operation, attempt, outcome, nowMs)
  return operation.attempt === attempt ? completeOperation(operation, outcome, nowMs) : operation
}

/** An advice is reversed only on request. Without a final response, it stays in flight until its repeat. */
function applyAdviceOutcome(advice: Operation, attempt: number, outcome: Outcome, nowMs: number): Operation {
  const result = getResult(outcome)
  const wasNeverSent = result === 'NO_ENVIADA' && advice.attempt === 1
  const isFinal = result === 'APROBADA' || result === 'RECHAZADA' || wasNeverSent
  if (isFinal) return completeOperation(advice, outcome, nowMs)
  const waiting = { ...advice, dueAtMs: null }
  if (outcome.response) return appendResponse(waiting, outcome.response, nowMs)
  if (result !== 'NO_ENVIADA') return waiting
  const note = `attempt ${attempt}: not sent (${outcome.cause.replaceAll('_', ' ')})`
  return appendHistoryNote(
    attempt === advice.attempt ? { ...waiting, requestRecord: '' } : waiting,
    note,
    nowMs,
  )
}

function appendResponse(
  operation: Operation,
  response: IssuerResponse,
  atMs: number,
  note?: string,
): Operation {
  const record = response.getHistoryRecord?.()
  return appendHistoryEntry(operation, {
    atMs,
    event: 'received',
    mti: response.mti,
    record,
    ...(note && { note }),
  })
}

/** Sets the operation's result and, if that is indeterminate, schedules its reversal. */
export function completeOperation(operation: Operation, outcome: Outcome, nowMs: number): Operation {
  const { cause, response } = outcome
  const status = getResult(outcome)
  const needsReversal = status === 'INDETERMINADA' && operation.kind !== 'REVERSO'
  const isApproved = status === 'APROBADA'
  const isDeclinedAdvice = cause === 'advice_declined'
  const hostRrn = response?.hostRrn ?? operation.hostRrn
  const completed: Operation = {
    ...operation,
    state: getNextState(operation.state, triggers[status]),
    // The due time of a partial reversal is that of its own `reversal`.
    dueAtMs: operation.kind === 'REVERSO' && operation.reversal ? operation.dueAtMs : null,
    responseValues: response?.values ?? operation.responseValues,
    responseRecord: response?.record ?? response?.getHistoryRecord?.() ?? null,
    hostRrn,
    observedResponse: isDeclinedAdvice ? 'response' : getObservedResponse(operation, response),
    result: {
      status,
      cause,
      code: (isDeclinedAdvice ? operation.adviceDeclineCode : response?.code) ?? null,
      responseMti: response?.mti ?? null,
      authorizationCode: (isApproved ? response?.authorizationCode : undefined) ?? null,
      approvedMinor: isApproved ? readApprovedMinor(operation, response) : null,
      latencyMs: Math.max(0, Math.round(nowMs - operation.attemptedAtMs)),
      responseFields: response?.fields ?? null,
      reversalSendCount: needsReversal ? 0 : null,
      hostRrn,
      cardChecks: response?.cardChecks ?? null,
      declineReason: status === 'RECHAZADA' ? getDeclineReason(cause, response?.standardCode) : null,
    },
  }
  if (!needsReversal) return completed
  if (response === undefined) return scheduleReversal(completed, 'timeout', nowMs)
  return scheduleReversal(recordResponse(completed, response), 'malfunction', nowMs)
}

function readApprovedMinor(operation: Operation, response: IssuerResponse | undefined): number {
  // An inquiry moves no money, whatever amount its request or its response carries.
  if (operation.kind === 'CONSULTA') return 0
  return (isAdvice(operation) ? undefined : response?.amountMinor) ?? operation.amountMinor
}

/** Ends an operation that is still in flight at `dueAtMs`, because the node that sent it has stopped. */
export function expireOperation(operation: Operation, nowMs: number): Operation {
  if (operation.state !== 'EN_VUELO' || operation.dueAtMs === null || operation.dueAtMs > nowMs)
    return operation
  const cause = operation.kind === 'REVERSO' ? 'reversal_pending' : 'expired'
  return applyOutcome(operation, operation.attempt, { cause }, nowMs)
}

/** Applies a response that matched no pending request. Returns `operation` itself if nothing changes. */
export function applyLateResponse(
  operation: Operation,
  response: IssuerResponse | undefined,
  nowMs: number,
): Operation {
  if (response === undefined) return operation
  if (operation.state === 'EN_VUELO' && isAdvice(operation)) {
    if (response.status === 'indeterminate') return operation
    return completeOperation(operation, classifyResponse(operation, response), nowMs)
  }
  const { result } = operation
  const appendLateResponse = (updated: Operation): Operation =>
    appendResponse(updated, response, nowMs, 'late response')
  // The sending node or the expiry completes it. If that schedules a reversal, it must know of the approval.
  if (result === null)
    return isApproval(response) ? appendLateResponse(recordResponse(operation, response)) : operation
  if (result.status === 'NO_ENVIADA' || result.cause === 'advice_declined') return operation
  const wasApproved = result.status === 'APROBADA'
  const isDuplicate = result.responseMti !== null && result.code === response.code
  if (wasApproved ? !contradictsApproval(operation, result, response) : isDuplicate) return operation

  const review = { reason: 'contradictory_response' } as const
  if (wasApproved) return { ...appendLateResponse(operation), review }
  const updated = appendLateResponse(recordResponse(operation, response))
  if (result.status === 'INDETERMINADA')
    return response.status === 'declined' ? updated : startReversalCycle(updated, nowMs)
  if (!mayBeApproval(response)) return updated
  // The caller received a decline, so an approval that contradicts it is reversed.
  const contradicted = { ...updated, review }
  if (isAdvice(operation)) return contradicted
  return updated.reversal
    ? startReversalCycle(contradicted, nowMs)
    : scheduleReversal(contradicted, 'malfunction', nowMs)
}

function contradictsApproval(operation: Operation, result: StoredResult, response: IssuerResponse): boolean {
  if (operation.kind === 'CONSULTA') return false
  // Each repeat of an advice has its own response, so only a final decline contradicts its acknowledgement.
  if (isAdvice(operation)) return response.status === 'declined'
  return (
    !isApproval(response) ||
    (response.authorizationCode ?? null) !== result.authorizationCode ||
    readApprovedMinor(operation, response) !== result.approvedMinor
  )
}

/** Keeps the approval code and numbers of a response that the caller does not receive: a host may match the reversal on them. */
function recordResponse(operation: Operation, response: IssuerResponse): Operation {
  const fields = mayBeApproval(response)
    ? { ...operation.fields, ...response.approvalFields }
    : operation.fields
  return {
    ...operation,
    observedResponse: getObservedResponse(operation, response),
    fields,
    responseValues: response.values ?? operation.responseValues,
    hostRrn: response.hostRrn ?? operation.hostRrn,
  }
}

function getObservedResponse(
  { observedResponse }: Operation,
  response: IssuerResponse | undefined,
): Operation['observedResponse'] {
  if (response === undefined || observedResponse === 'approval') return observedResponse
  return isApproval(response) ? 'approval' : 'response'
}
