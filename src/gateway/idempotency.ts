import { isClientAuthorized } from '../domain/client.ts'
import { isRequestError, type RequestError } from '../domain/errors.ts'
import { resolveTarget } from '../domain/follow-up-rules.ts'
import { isAdvice, type Operation } from '../domain/operation.ts'
import type { TransactionSnapshot } from '../store/transaction.ts'
import { wasCopyShed } from './admission/shed-messages.ts'
import type { Command } from './command.ts'
import { isLaterUse } from './iso-requests/key-uses.ts'
import { prepareRequest } from './prepare-request.ts'
import { isSameRequest } from './request-fingerprints.ts'
import type {
  Reservation,
  ReservationChange,
  ReservationRequest,
  ReservationServices,
} from './reservation.ts'
import { reserveReversal } from './reserve-reversal.ts'

const maxAcquirerTimeCount = 8

/**
 * Decides, inside the store transaction and before anything is sent, whether a request is a replay, is rejected, or
 * reserves its key. `request.seq` is undefined if the store could not allocate one; a replay needs none.
 */
export function reserveIdempotencyKey(
  services: ReservationServices,
  request: Omit<ReservationRequest, 'seq'> & { readonly seq: number | undefined },
  snapshot: TransactionSnapshot,
  nowMs: number,
): ReservationChange {
  const { context, command, seq } = request
  const { existingOperation: existing } = snapshot
  if (existing !== undefined) {
    if (!isSameRequest(services.keyring, existing, command, request.fingerprint))
      return rejectReusedKey(existing)
    if (!mayResend(existing, services)) return buildReplay(existing, command, snapshot)
  }
  const isShed = !existing && wasCopyShed(context, command.inbound, snapshot, nowMs - request.clockStepMs)
  // A later use is stored as unsent, or its repeat would get the result of the previous use.
  if (isShed && !isLaterUse(context.key)) return { unchanged: { error: 'overloaded' } }
  // The repeat of an advice skips this check: an error must not hide a charge.
  const isRepeat = existing?.state === 'EN_VUELO'
  if (!isRepeat && !isClientAuthorized(context.client, command.kind === 'REVERSO', nowMs))
    return { unchanged: { error: 'client_suspended' } }
  if (seq === undefined) return { unchanged: { error: 'store_unavailable' } }

  const target = findTarget(request, snapshot)
  if (isRequestError(target)) return { unchanged: target }
  if (existing !== undefined && existing.originalId !== (target?.id ?? null)) return rejectReusedKey(existing)
  const { tokenResolution } = request
  if (tokenResolution instanceof Error) throw tokenResolution
  if (isRequestError(tokenResolution)) return { unchanged: tokenResolution }
  const numbered = (
    tokenResolution ? { ...request, command: tokenResolution } : request
  ) as ReservationRequest
  return command.kind === 'REVERSO' && target
    ? reserveReversal(services, numbered, target, snapshot, nowMs)
    : prepareRequest(services, isShed ? expireRequest(numbered) : numbered, target, snapshot, nowMs)
}

function expireRequest(request: ReservationRequest): ReservationRequest {
  return { ...request, context: { ...request.context, deadlineAtMs: request.queuedAtMs } }
}

function rejectReusedKey({ id }: Operation): ReservationChange {
  return { unchanged: { error: 'key_reused', operationId: id } }
}

/** A reserved key reaches the issuer again only if it was never sent, or is an advice with no final response. */
function mayResend(existing: Operation, { issuers }: ReservationServices): boolean {
  if (existing.state === 'NO_ENVIADA') return existing.channel !== 'socket' || isAdvice(existing)
  const awaitsRepeat = existing.state === 'EN_VUELO' && isAdvice(existing) && existing.dueAtMs === null
  return awaitsRepeat && issuers.findByName(existing.issuer) !== undefined
}

/** An acquirer's reversal may name the transmission time of a repeat, so a new one is stored. */
function buildReplay(
  existing: Operation,
  { acquirer }: Command,
  { group }: TransactionSnapshot,
): ReservationChange {
  const stored = existing.acquirer
  const times = [...new Set([...(stored?.times ?? []), ...(acquirer?.times ?? [])])].slice(
    0,
    maxAcquirerTimeCount,
  )
  const toResult = (operation: Operation): Reservation => ({ operation, isReplay: true })
  const isGroupLoaded = group.length === 0 ? existing.originalId === null : group.includes(existing)
  if (stored === null || times.length === stored.times.length || !isGroupLoaded)
    return { unchanged: toResult(existing) }
  return { changed: [{ ...existing, acquirer: { ...stored, times } }], toResult }
}

function findTarget(
  { context, command }: Pick<ReservationRequest, 'context' | 'command'>,
  { group, existingOperation }: TransactionSnapshot,
): Operation | RequestError | undefined {
  if (typeof command.target !== 'string') return command.target
  const named = group.find(({ id, client }) => id === command.target && client === context.client.name)
  if (named === undefined) return { error: 'not_found' }
  if (existingOperation?.originalId === named.id) return named
  return resolveTarget(group, named, command.kind, command.amountMinor)
}
