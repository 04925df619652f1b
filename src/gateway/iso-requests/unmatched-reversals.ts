import { maskPan } from '../../iso/masking/mask.ts'
import type { InboundRequest } from '../../profiles/inbound-request.ts'
import { type RecordName, recordTypes } from '../../store/record-types.ts'
import type { UnmatchedReversal } from '../../store/record-values.ts'
import type { Store } from '../../store/store.ts'
import type { TransactionSnapshot } from '../../store/transaction.ts'
import type { Command, RequestContext } from '../command.ts'
import { escapeKeyPart, unknownTime } from './derive-key.ts'
import { stanLifetimeMs } from './key-uses.ts'
import {
  getOriginalReference,
  isSameTransactionType,
  matchesIfPresent,
  mayReverse,
} from './original-reference.ts'

const exactReferenceLifetimeMs = 90 * 86_400_000
const maxReversalsPerRecord = 500

const getStanRecordName = (client: string, stan: string) =>
  recordTypes.unmatchedReversals.formatName(`${client}/stan/${stan}`)
const getRrnRecordName = (client: string, rrn: string) =>
  recordTypes.unmatchedReversals.formatName(`${client}/rrn/${escapeKeyPart(rrn)}`)

/** The records that show whether the reversal of `command` arrived first. */
export function listUnmatchedReversalNames(
  { client }: RequestContext,
  { acquirer, reference }: Command,
): RecordName<UnmatchedReversal[]>[] | undefined {
  if (acquirer === undefined) return undefined
  const stanName = getStanRecordName(client.name, acquirer.stan)
  return reference === undefined ? [stanName] : [stanName, getRrnRecordName(client.name, reference)]
}

export function wasReversedBeforeArrival(
  context: RequestContext,
  command: Command,
  snapshot: TransactionSnapshot,
  nowMs: number,
): boolean {
  const isMatch = (reversal: UnmatchedReversal): boolean =>
    reversal.untilMs > nowMs && namesCommand(reversal, command)
  const names = listUnmatchedReversalNames(context, command)
  return names?.some((name) => snapshot.record(name)?.value.some(isMatch)) ?? false
}

function namesCommand(reversal: UnmatchedReversal, { inbound, acquirer }: Command): boolean {
  if (inbound === undefined || acquirer === undefined) return false
  // A second copy may have a new transmission time, while the reversal names that of the lost first copy.
  const times = [reversal.time, reversal.localTime, unknownTime]
  return (
    (reversal.time === undefined || acquirer.times.some((time) => times.includes(time))) &&
    mayReverse(reversal, inbound) &&
    isSameTransactionType(reversal.transactionType, inbound.processingCode) &&
    matchesIfPresent(reversal.mti, inbound.mti) &&
    matchesIfPresent(reversal.amountMinor, inbound.amountMinor) &&
    matchesIfPresent(reversal.currency, inbound.currency) &&
    matchesIfPresent(reversal.card, inbound.card && maskPan(inbound.card.pan))
  )
}

export function saveUnmatchedReversal(store: Store, client: string, request: InboundRequest): Promise<void> {
  const reference = getOriginalReference(request)
  const name = (reference.by === 'rrn' ? getRrnRecordName : getStanRecordName)(client, reference.number)
  const lifetimeMs =
    reference.by === 'rrn' || reference.time !== undefined ? exactReferenceLifetimeMs : stanLifetimeMs
  return store.transact({ records: [name] }, (snapshot, nowMs) => {
    const reversal: UnmatchedReversal = {
      ...reference,
      untilMs: nowMs + lifetimeMs,
      localTime: request.localTime,
      card: request.card && maskPan(request.card.pan),
      amountMinor: request.amountMinor,
      currency: request.currency,
      transactionType: request.processingCode?.slice(0, 2),
    }
    const serialize = (each: UnmatchedReversal): string => JSON.stringify({ ...each, untilMs: 0 })
    const others = (snapshot.record(name)?.value ?? []).filter(
      (other) => other.untilMs > nowMs && serialize(other) !== serialize(reversal),
    )
    return {
      result: undefined,
      records: [{ name, value: [...others, reversal].slice(-maxReversalsPerRecord) }],
    }
  })
}
