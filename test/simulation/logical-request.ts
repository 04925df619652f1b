import type { Channel, Kind } from '../../src/domain/operation.ts'
import type { Message } from '../../src/iso/message.ts'

/** One request under one idempotency key, across all retries, and the results that its caller received. */
export interface LogicalRequest {
  readonly key: string
  readonly channel: Channel
  readonly kind: Kind
  readonly pan: string
  /** The operation that it captures, refunds, voids, adjusts or reverses. */
  readonly target: LogicalRequest | undefined
  readonly amountMinor: number
  /** The original and all of its follow-ups, which share this array. */
  readonly group: LogicalRequest[]
  /** The MTI on the socket or the raw ISO endpoint. */
  readonly mti: string
  /** An advice's own DE39. */
  readonly adviceCode?: string
  /** Socket only: references `target` by DE37, with no DE90. */
  readonly referencesByRrn?: boolean
  /** Socket only: a new sale that has the DE37 and DE41 of this earlier one. */
  readonly reusesRrnOf?: LogicalRequest
  /** JSON only: the token that pays, and whether its deletion was acknowledged before the request was first sent. */
  readonly storedCard?: StoredCard
  readonly startedAfterDeletion?: boolean
  /** JSON only: sends `guardarTarjeta`, whose approval gives `tokenId`. */
  readonly savesCard?: boolean
  tokenId?: string
  /** Its group is generated and audited by hold-flows.ts. */
  readonly isHoldFlow?: boolean
  /** A reversal that releases only `amountMinor`. */
  readonly isPartial?: boolean
  readonly isNonFinal?: boolean
  readonly expiresAtMs?: number
  /** Overrides the DE25 that is usual for `kind`. */
  readonly conditionCode?: string
  /** The simulated times at which the caller first sent it, and first received its approval. */
  startedAtMs?: number
  approvedAtMs?: number
  /** Socket only: when the caller first received 00 for its reversal. */
  reversedAtMs?: number
  id?: string
  rrn?: string
  /** As first sent on the socket. */
  message?: Message
  /** Socket only: the DE39 of each response to any copy of `message`. */
  responseCodes?: string[]
  acceptsPartial?: boolean
  approvedMinor?: number
  /** The caller received INDETERMINADA. */
  isIndeterminate?: boolean
  /** The caller received a not-sent result, and did not retry. */
  isUnsent?: boolean
  /**
   * Its reversal was rejected, as with an active follow-up, so the caller knows that an amount may be
   * outstanding.
   */
  isReversalBlocked?: boolean
  /** `unknown`: one copy of the reversal got no response, and another was rejected. */
  reversed?: 'yes' | 'unknown'
}

/** What a merchant knows of one of its tokens. */
export interface StoredCard {
  readonly id: string
  isDeletionRequested?: boolean
  isDeleted?: boolean
  readonly payments: LogicalRequest[]
}

export const isAdviceMti = (mti: string) => mti[2] === '2'

export const isAmendmentKind = (kind: Kind) => kind === 'ANULACION' || kind === 'AJUSTE'

/** The DE39 values with which the workload's advices report a stand-in decline. */
export const standInDeclineCodes = ['05', '51', 'Z1']

export const isStandInDecline = ({ adviceCode }: LogicalRequest) => standInDeclineCodes.includes(adviceCode)

/** A tip is an 0220 debit with the new total. Other adjustments have DE3 type 02 or 22. */
export const isTip = ({ kind, mti, target }: LogicalRequest) =>
  kind === 'AJUSTE' && isAdviceMti(mti) && target.kind !== 'DEVOLUCION'

function getProcessingCode(request: LogicalRequest) {
  const { kind, target } = request
  if (isAmendmentKind(kind) && !isTip(request)) return target.kind === 'DEVOLUCION' ? '220000' : '020000'
  return { DEVOLUCION: '200000', CONSULTA: '310000', OTRA: '400000' }[kind] ?? '000000'
}

/** Builds the ISO fields of `request`, for the socket or the raw ISO endpoint. */
export function buildIsoFields(request: LogicalRequest) {
  const { kind, pan, amountMinor, target, adviceCode } = request
  const subject = kind === 'REVERSO' ? target : request
  const isPreauthorized = subject.kind === 'PREAUTORIZACION' || subject.kind === 'CAPTURA'
  return {
    2: pan,
    3: getProcessingCode(subject),
    4: String(amountMinor).padStart(12, '0'),
    25: subject.conditionCode ?? (isPreauthorized ? '06' : '00'),
    ...(adviceCode && { 39: adviceCode }),
    49: '928',
  }
}
