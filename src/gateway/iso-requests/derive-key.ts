import { type AcquirerMessageId, isAdvice, type Operation } from '../../domain/operation.ts'
import type { InboundRequest } from '../../profiles/inbound-request.ts'
import { findNearestYear } from '../../profiles/local-time.ts'
import type { Keyring } from '../../security/keyring.ts'
import type { Store } from '../../store/store.ts'
import { isSameCard } from '../request-fingerprints.ts'
import { getRepeatWindowMs } from './key-uses.ts'

// An acquirer sends no idempotency key, so one is derived. It starts with the STAN and the terminal id, so that the
// key index also finds the original that a later message names.

/** Different cards may share a sender, a STAN, an amount and their last four digits. */
const maxComparedUseCount = 8

/** Among a message's `times`: its sender may know it by the transmission time of a copy that never arrived. */
export const unknownTime = '0000000000'

/** Most values need no escape, and the test is three times as fast as `encodeURIComponent`. */
export const escapeKeyPart = (value: string): string => (/\W/.test(value) ? encodeURIComponent(value) : value)

export const formatKeyPart = (value = ''): string => `${escapeKeyPart(value.trim())}:`

export function getAcquirerMessageId(request: InboundRequest): AcquirerMessageId {
  const times = [request.transmissionTime ?? unknownTime]
  for (const time of [request.localTime, request.isRepeat ? unknownTime : undefined]) {
    if (time !== undefined && !times.includes(time)) times.push(time)
  }
  return { stan: request.stan ?? '', acquirerId: request.acquirerId ?? null, times }
}

/** `last4` is of the request's card or, if it has none, of its original's. */
export async function deriveKey(
  { store, keyring }: { store: Store; keyring: Keyring },
  client: string,
  request: InboundRequest,
  last4: string,
): Promise<string> {
  const { stan, terminalId, merchantId, acquirerId, mti, localTime } = request
  const sender =
    formatKeyPart(stan) +
    formatKeyPart(terminalId) +
    formatKeyPart(merchantId) +
    formatKeyPart(acquirerId) +
    formatKeyPart(mti)
  const nowMs = store.nowMs()
  if (localTime !== undefined) return sender + findNearestYear(localTime, nowMs) + localTime

  // A use count, unlike a timestamp, is the same on two nodes that derive the key at once.
  const prefix = `${sender}${last4}-${request.amountMinor ?? 0}:`
  const uses = await store.queries.findByKeyPrefix(client, prefix, maxComparedUseCount)
  const lastUse = uses.find((use) => isSameCard(keyring, use, request.card?.pan))
  if (lastUse !== undefined && isRepeatOf(lastUse, request, store)) return lastUse.key
  const useCount = Number.parseInt(uses[0]?.key.slice(prefix.length) ?? '0', 10)
  return prefix + String(useCount + 1).padStart(6, '0')
}

function isRepeatOf(first: Operation, request: InboundRequest, store: Store): boolean {
  // A store-and-forward queue can outlast the repeat window, and its repeats must not be charged again.
  if (isAdvice(first) && first.state === 'EN_VUELO') return true
  const windowMs = getRepeatWindowMs(request)
  return store.nowMs() - first.createdAtMs - store.measureForwardStepsMs(windowMs) <= windowMs
}
