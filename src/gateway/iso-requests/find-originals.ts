import type { Operation } from '../../domain/operation.ts'
import type { InboundRequest } from '../../profiles/inbound-request.ts'
import type { Store } from '../../store/store.ts'
import { formatKeyPart, unknownTime } from './derive-key.ts'
import { stanLifetimeMs } from './key-uses.ts'
import {
  getOriginalReference,
  isSameAcquirer,
  isSameTerminal,
  matchesIfPresent,
  mayReverse,
  type OriginalReference,
  type Sender,
} from './original-reference.ts'

interface Search {
  readonly store: Store
  readonly client: string
  readonly request: InboundRequest
  readonly reference: OriginalReference
  isCandidate(operation: Operation): boolean
}

const maxCandidateCount = 2000

/** A follow-up is stored with its original's merchant id, which may not be the one that its terminal sent. */
const getSender = ({ request, acquirer, originalId }: Operation): Sender => ({
  terminalId: request.terminalId,
  merchantId: originalId === null ? request.merchantId : undefined,
  acquirerId: acquirer?.acquirerId,
})

/** The client's operations that an acquirer's reversal or follow-up could name. */
export async function findOriginals(
  store: Store,
  client: string,
  request: InboundRequest,
): Promise<Operation[]> {
  const reference = getOriginalReference(request)
  const isReversal = request.messageClass === 'reversal'
  if (reference.by === 'stan' && !isReversal) return []
  const isCandidate = (operation: Operation): boolean =>
    (isReversal ? mayReverse : isSameAcquirer)(reference, getSender(operation))
  const candidates = await finders[reference.by]({ store, client, request, reference, isCandidate })
  const atSameTerminal = candidates.filter((candidate) => isSameTerminal(reference, getSender(candidate)))
  if (atSameTerminal.length === 0) return candidates
  if (isReversal) return atSameTerminal
  // An earlier follow-up at this terminal must not hide its original at another.
  const rootSeqs = new Set(atSameTerminal.map(({ rootSeq }) => rootSeq))
  return candidates.filter(({ rootSeq }) => rootSeqs.has(rootSeq))
}

const finders = { originalData: findByOriginalData, rrn: findByRrn, stan: findByTerminalAndStan }

async function findByOriginalData(search: Search): Promise<Operation[]> {
  const { reference } = search
  const { mti, time, terminal } = reference
  const findWithMti = async (keyPrefix: string): Promise<Operation[]> =>
    (await findByStan(search, keyPrefix)).filter((candidate) =>
      matchesIfPresent(mti?.slice(1), candidate.mti.slice(1)),
    )
  const atTerminal = await findWithMti(formatKeyPart(terminal))
  if (time === undefined)
    return filterRecentCandidates(search, atTerminal.length > 0 ? atTerminal : await findWithMti(''))

  const exactMatches = filterByTime(atTerminal, time)
  if (exactMatches.length > 0) return exactMatches
  // A refund may be made at another terminal than its purchase.
  const atAnyTerminal = await findWithMti('')
  const atOtherTerminals = filterByTime(atAnyTerminal, time)
  if (atOtherTerminals.length > 0) return atOtherTerminals
  // The reference may name the transmission time of a first copy that was lost.
  const withUnknownTime = filterByTime(atAnyTerminal, unknownTime)
  return filterRecentCandidates(
    search,
    withUnknownTime.filter((candidate) => isSameTerminal(reference, getSender(candidate))),
  )
}

async function findByTerminalAndStan(search: Search): Promise<Operation[]> {
  return filterRecentCandidates(search, await findByStan(search, formatKeyPart(search.reference.terminal)))
}

async function findByStan(
  { store, client, reference, isCandidate }: Search,
  keyPrefix: string,
): Promise<Operation[]> {
  const operations = await store.queries.findByKeyPrefix(
    client,
    formatKeyPart(reference.number) + keyPrefix,
    maxCandidateCount,
  )
  return operations.filter(isCandidate)
}

const filterByTime = (candidates: Operation[], time: string | undefined): Operation[] =>
  candidates.filter(({ acquirer }) => time !== undefined && acquirer?.times.includes(time))

/** Without a time, a STAN names its recent use. An older use must also match the card or the local time. */
function filterRecentCandidates({ store, reference, request }: Search, candidates: Operation[]): Operation[] {
  const nowMs = store.nowMs() - store.measureForwardStepsMs(stanLifetimeMs)
  const recent = candidates.filter(({ createdAtMs }) => nowMs - createdAtMs < stanLifetimeMs)
  if (recent.length > 0) return recent
  return reference.hasCard ? candidates : filterByTime(candidates, request.localTime)
}

async function findByRrn({ store, client, reference, isCandidate }: Search): Promise<Operation[]> {
  const before = { createdAtMs: Number.MAX_SAFE_INTEGER, seq: 0 }
  const listing = { client, reference: reference.number, fromMs: 0, before, limit: maxCandidateCount }
  const named = (await store.queries.listOperations(listing)).filter(
    (operation) => operation.acquirer !== null && isCandidate(operation),
  )
  // An operation without an RRN of the acquirer's own is known by the gateway's or the host's.
  const withAssignedRrn = (await store.queries.findByAnyRrn(reference.number)).filter(
    (operation) =>
      operation.client === client &&
      (operation.acquirer === null || operation.reference === null) &&
      isCandidate(operation),
  )
  return [...withAssignedRrn, ...named]
}
