import type { BatchAssignment } from './batch.ts'
import type { DeclineReason } from './decline-reasons.ts'
import type { CardChecks, PaymentData } from './payment-data.ts'

// Kinds, results and states keep the Spanish names of the public API.
export const kinds = [
  'COMPRA',
  'PREAUTORIZACION',
  'CAPTURA',
  'DEVOLUCION',
  'REVERSO',
  'ANULACION',
  'AJUSTE',
  'CONSULTA',
  'OTRA',
  'INCREMENTO',
  'VERIFICACION',
] as const
export const results = ['APROBADA', 'RECHAZADA', 'INDETERMINADA', 'NO_ENVIADA'] as const
export const states = ['EN_VUELO', ...results, 'CAPTURADA', 'DEVUELTA', 'ANULADA', 'REVERSADA'] as const
export const reversalStates = ['REVERSANDO', 'REVERSO_RESPONDIDO', 'REVERSADA', 'DISCREPANCIA'] as const

export type Kind = (typeof kinds)[number]
export type Result = (typeof results)[number]
export type State = (typeof states)[number]
export type ReversalState = (typeof reversalStates)[number]
/** The interface that received the request. */
export type Channel = 'json' | 'iso' | 'socket'
/** Allow-listed message fields. The rules store them for the host profile, and never read them. */
export type StoredFields = Record<string, string>
/** Fields as alternating numbers and values, for those that only a replay reads. */
export type PackedFields = readonly (number | string)[]
/** A message as it went over the wire, without card data. The rules store it for the timeline, and never read it. */
export type WireRecord = string

/** Why a request got its result. */
export type ResultCause =
  | 'approved'
  | 'declined'
  | 'advice_declined'
  | 'currency_not_allowed'
  | 'exceeds_limit'
  | 'no_issuer'
  | 'cancelled'
  | 'reversed_before_arrival'
  | 'timeout'
  | 'disconnected'
  | 'expired'
  | 'indeterminate_response'
  | 'unacceptable_approval'
  | 'reversed_in_flight'
  | 'down'
  | 'circuit_open'
  | 'saturated'
  | 'deadline'
  | 'stan_in_flight'
  | 'security_module_unavailable'
  | 'invalid_pin_block'
  | 'pin_rate_limited'
  | 'reversal_accepted'
  | 'reversal_pending'
  | 'nothing_outstanding'

/** One request, its result and its reversal. Immutable: each rule returns a new object. */
export interface Operation {
  readonly seq: number
  /** The number of times that the row has been written; 0 before its first commit. */
  readonly version: number
  readonly id: string
  /** The `seq` of the first operation of its group. An original has its own. */
  readonly rootSeq: number
  readonly originalId: string | null
  /** On a refund advice: the charge that its message names, which each repeat must name too. */
  readonly referencedId: string | null
  readonly client: string
  /** The idempotency key. */
  readonly key: string
  readonly fingerprint: string
  readonly channel: Channel
  readonly kind: Kind
  /** The kind that format 1 stored and returned, if the migration corrected `kind`. Replays keep it. */
  readonly reportedKind: Kind | null
  readonly createdAtMs: number
  readonly traceId: string
  /** The caller's reference: a merchant's order number, or an acquirer's RRN. */
  readonly reference: string | null
  readonly rateReference: string | null
  readonly amountMinor: number
  readonly currency: string
  readonly acceptsPartial: boolean
  readonly bin: string
  readonly last4: string
  /** The PAN and expiry. Null after erasure, and on the request for a full reversal. */
  readonly encryptedCard: string | null
  readonly paymentData: PaymentData | null
  readonly acquirer: AcquirerMessageId | null
  /** The response code with which an advice reports its own decline. */
  readonly adviceDeclineCode: string | null

  readonly issuer: string
  readonly mti: string
  readonly stan: string
  readonly rrn: string
  readonly transmissionTime: string
  /** The fields of the request that a reversal or a follow-up needs. */
  readonly fields: StoredFields
  readonly request: RequestAttributes
  /** Of the current attempt. Empty if that is the unsent repeat of an advice, and null if format 1 stored it. */
  readonly requestRecord: WireRecord | null
  /** Of the response that gave `result`. */
  readonly responseRecord: WireRecord | null
  /** The fields of the response that a reversal or a follow-up needs. */
  readonly responseValues: StoredFields | null
  /** The RRN that the host assigned, if its profile reads one. */
  readonly hostRrn: string | null
  /** Counts reservations of the key, so that the outcome of an earlier attempt cannot complete a later one. */
  readonly attempt: number
  readonly attemptedAtMs: number

  readonly state: State
  /** When a background task must act: the expiry while in flight, else the reversal's next step. */
  readonly dueAtMs: number | null
  /** Null while in flight. */
  readonly result: StoredResult | null
  /** The strongest response received from the issuer, on time or late. */
  readonly observedResponse: 'none' | 'response' | 'approval'
  /** The amount after captures or adjustments; null with neither. */
  readonly capturedMinor: number | null
  readonly refundedMinor: number | null
  /** Orders approved adjustments and increments, and partial reversals, from 1. Neither `seq` nor the wall clock follows the order of approval. */
  readonly adjustmentIndex: number | null
  /** Null until an increment, a capture or a reversal changes them. */
  readonly totals: AuthorizationTotals | null
  /** A capture that leaves the rest of its hold available to later captures. */
  readonly isNonFinalCapture: boolean
  /** On a partial reversal: the amount of its original that stays authorized. `amountMinor` is what it releases. */
  readonly remainderMinor: number | null
  /** When a hold stops accepting captures and increments; null if it never does. */
  readonly expiresAtMs: number | null
  /** Set once `expiresAtMs` has passed with an amount still held. */
  readonly isExpired: boolean
  readonly reversal: Reversal | null
  readonly review: Review | null
  /** Null if the operation has no issuer, or is of store format 1 and unchanged since. */
  readonly assignment: BatchAssignment | null
  /** Every event other than the request and its result. */
  readonly history: readonly HistoryEntry[]
}

/** An original, first, and all of its follow-ups. */
export type OperationGroup = readonly Operation[]

/** On an increment, these are its hold's totals at its approval. */
export interface AuthorizationTotals {
  /** The approved amount plus increments, less partial reversals. */
  readonly authorizedMinor: number
  readonly incrementedMinor: number
  /** Returned to the cardholder without being captured. */
  readonly releasedMinor: number
}

/** What the rules know of the message that was sent. It is derived from `mti` and `fields`. */
export interface RequestAttributes {
  /** An advice reports what has already happened. It is repeated, and reversed only on request. */
  readonly isAdvice: boolean
  /** The message authorizes an amount without posting it. */
  readonly isAuthorizationOnly: boolean
  readonly processingCode: string | undefined
  readonly approvalCode: string | undefined
  readonly terminalId: string | undefined
  readonly merchantId: string | undefined
}

/** Why an operator should look at an operation. */
export interface Review {
  readonly reason:
    | 'exceeds_authorization'
    | 'exceeds_limit'
    | 'currency_not_allowed'
    | 'unknown_original'
    | 'original_not_approved'
    | 'contradictory_response'
  readonly excessMinor?: number
}

/** Enough to replay the first response byte for byte after the operation's state has changed. */
export interface StoredResult {
  readonly status: Result
  readonly cause: ResultCause
  /** The issuer's response code. If it is null, the caller's code follows from `cause`. */
  readonly code: string | null
  readonly responseMti: string | null
  readonly authorizationCode: string | null
  readonly approvedMinor: number | null
  readonly latencyMs: number
  /** The allow-listed fields of the issuer's response, for the ISO interfaces. */
  readonly responseFields: PackedFields | null
  /** The reversal's `sendCount` in the first response; null if no reversal was scheduled. */
  readonly reversalSendCount: number | null
  /** The operation's `hostRrn` in the first response. A late response may give one later. */
  readonly hostRrn: string | null
  readonly cardChecks: CardChecks | null
  /** Null unless declined, and in a result that format 1 stored. */
  readonly declineReason: DeclineReason | null
}

/** How an acquirer identifies its message. The gateway sends the issuer numbers of its own. */
export interface AcquirerMessageId {
  readonly stan: string
  readonly acquirerId: string | null
  /** The transmission time of the message and of its repeats, and its local time. A later message may name any. */
  readonly times: readonly string[]
}

export interface MessageId {
  readonly stan: string
  readonly transmissionTime: string
}

export interface Reversal {
  readonly state: ReversalState
  /** `wait` is for a statement or an operator. */
  readonly step: 'reverse' | 'inquire' | 'wait' | 'recheck' | 'done'
  readonly reason: ReversalReason
  readonly scheduledAtMs: number
  /** One cycle is a reversal message and its ledger confirmation. */
  readonly cycle: number
  /** Consecutive cycles after which an amount was still outstanding. */
  readonly failedCycleCount: number
  /** Reversal messages and their repeats, over all cycles. */
  readonly sendCount: number
  /** Messages sent in this step, for backoff. */
  readonly stepAttemptCount: number
  /** Of this cycle's reversal message, which each repeat reuses. */
  readonly messageId: MessageId | null
  readonly response: ReversalResponse | null
  readonly confirmedAtMs: number | null
}

/** An acquirer may give a reason code of its own, which is forwarded. */
export type ReversalReason = 'requested' | 'malfunction' | 'timeout' | { readonly acquirerCode: string }

export interface ReversalResponse {
  readonly mti: string
  readonly code: string
  readonly isAccepted: boolean
  readonly atMs: number
}

export interface HistoryEntry {
  readonly atMs: number
  readonly event: 'sent' | 'received' | 'note'
  readonly mti?: string
  readonly record?: WireRecord | undefined
  /** Format 1 stored these few fields instead of `record`. */
  readonly fields?: StoredFields
  readonly note?: string
  /** The number of entries that were dropped just before this one. */
  readonly droppedCount?: number
}

const retainedHistory = { firstCount: 10, lastCount: 20 }

/** A reversal may be repeated indefinitely, so the middle of a long history is dropped. */
export function appendHistoryEntry(operation: Operation, entry: HistoryEntry): Operation {
  const { firstCount, lastCount } = retainedHistory
  const history = [...operation.history, entry]
  const [dropped, next] = history.slice(firstCount)
  if (dropped && next && history.length > firstCount + lastCount)
    history.splice(firstCount, 2, { ...next, droppedCount: (dropped.droppedCount ?? 0) + 1 })
  return { ...operation, history }
}

export function appendHistoryNote(operation: Operation, note: string, nowMs: number): Operation {
  return appendHistoryEntry(operation, { atMs: nowMs, event: 'note', note })
}

export const isAdvice = ({ request }: Operation): boolean => request.isAdvice

export const hasPendingReversal = ({ reversal }: Operation): boolean =>
  reversal !== null && reversal.state !== 'REVERSADA'

export const isApproved = ({ state }: Operation): boolean =>
  state === 'APROBADA' || state === 'CAPTURADA' || state === 'DEVUELTA' || state === 'ANULADA'

/** A pre-authorization, or a purchase that was only authorized, which a dual-message terminal completes later. */
export const isCompletable = ({ kind, request }: Operation): boolean =>
  kind === 'PREAUTORIZACION' || (kind === 'COMPRA' && request.isAuthorizationOnly)

/** Whether the issuer's ledger has, or may have, a posting for `operation`. */
export const isActive = (operation: Operation): boolean =>
  operation.state === 'EN_VUELO' || isApproved(operation) || hasPendingReversal(operation)

export const findOriginal = (group: OperationGroup, { originalId }: Operation): Operation | undefined =>
  group.find(({ id }) => id === originalId)

export const getApprovedMinor = (operation: Operation): number => operation.result?.approvedMinor ?? 0

/** A REVERSO with an amount and a `reversal` of its own. A full one only mirrors the reversal of its original. */
export const isPartialReversal = ({ remainderMinor }: Operation): boolean => remainderMinor !== null
