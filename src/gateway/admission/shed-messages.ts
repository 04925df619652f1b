import { hash } from 'node:crypto'
import type { InboundRequest } from '../../profiles/inbound-request.ts'
import { type RecordName, recordTypes, shedExpiryQueue } from '../../store/record-types.ts'
import type { ShedMessages } from '../../store/record-values.ts'
import type { Store } from '../../store/store.ts'
import type { TransactionSnapshot } from '../../store/transaction.ts'
import type { RequestContext } from '../command.ts'
import { getRepeatWindowMs, omitUseCount, stanLifetimeMs } from '../iso-requests/key-uses.ts'

// A 91 is final for an acquirer's key, but a shed message has no operation. So a digest of its key is stored, in a
// record that it shares with the messages that have the same local time and differ in the last two digits of the STAN.

export type MessageKey = Pick<RequestContext, 'client' | 'key'>

export interface ShedMessage extends MessageKey {
  readonly inbound: InboundRequest | undefined
}

/** 48 bits. A collision within one record gives a new message a 91. */
const digestLength = 8
/** Bounds the cost of reading a record. */
const maxDigestsPerRecord = 1000
/** A key has the year nearest to the time of its arrival, so no copy derives the same key after this long. */
const retentionMs = 366 * 86_400_000

const computeDigest = (key: string): string =>
  hash('sha256', omitUseCount(key), 'base64url').slice(0, digestLength)

export function getShedRecordName(
  { client, key }: MessageKey,
  inbound: InboundRequest | undefined,
): RecordName<ShedMessages> {
  const stanPrefix = key.slice(0, Math.max(0, key.indexOf(':') - 2))
  return recordTypes.shedMessages.formatName(`${client.name}/${inbound?.localTime ?? ''}/${stanPrefix}`)
}

/** Whether an earlier copy of `inbound` was shed. `snapshot` must include its `getShedRecordName`. */
export function wasCopyShed(
  context: RequestContext,
  inbound: InboundRequest | undefined,
  snapshot: TransactionSnapshot,
  nowMs: number,
): boolean {
  if (context.channel !== 'socket' || inbound === undefined || inbound.messageClass === 'reversal')
    return false
  const groups = snapshot.record(getShedRecordName(context, inbound))?.value
  if (groups === undefined) return false
  const digest = computeDigest(context.key)
  const windowMs = inbound.localTime === undefined ? getRepeatWindowMs(inbound) : Infinity
  return groups.some(([shedAtMs, digests]) => nowMs - shedAtMs <= windowMs && digests.includes(digest))
}

/** Stores the digests of `messages` in one transaction. Resolves to the messages whose record had room. */
export function saveShedMessages<Message extends ShedMessage>(
  store: Store,
  messages: readonly Message[],
): Promise<Message[]> {
  const messagesByName = Map.groupBy(messages, (message) => getShedRecordName(message, message.inbound))
  const clockStepMs = store.measureForwardStepsMs(stanLifetimeMs)
  return store.transact({ records: [...messagesByName.keys()] }, (snapshot, nowMs) => {
    const result: Message[] = []
    const records = [...messagesByName].flatMap(([name, candidates]) => {
      const expiredBeforeMs = candidates[0]?.inbound?.localTime ? 0 : nowMs - clockStepMs - stanLifetimeMs
      const groups = (snapshot.record(name)?.value ?? []).filter(([atMs]) => atMs >= expiredBeforeMs)
      const storedCount = groups.reduce(
        (sum, [, digests]) => sum + (digests.length + 1) / (digestLength + 1),
        0,
      )
      const saved = candidates.slice(0, maxDigestsPerRecord - storedCount)
      if (saved.length === 0) return []
      result.push(...saved)
      const value: ShedMessages = [...groups, [nowMs, saved.map(({ key }) => computeDigest(key)).join()]]
      return [{ name, value, due: { queue: shedExpiryQueue, atMs: nowMs + retentionMs } }]
    })
    return { result, records }
  })
}
