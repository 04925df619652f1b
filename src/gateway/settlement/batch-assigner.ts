import type { BatchAssignment } from '../../domain/batch.ts'
import { isPartialReversal, type Operation } from '../../domain/operation.ts'
import { listPostingChanges, updateAssignment } from '../../domain/postings.ts'
import type { Message } from '../../iso/message.ts'
import { parseTransmissionTime } from '../../profiles/local-time.ts'
import { createLatePostingRecord } from '../../store/batch-queries.ts'
import type { BatchIdentity, OpenBatch } from '../../store/batch-records.ts'
import { type RecordWrite, recordTypes } from '../../store/record-types.ts'
import type { Store } from '../../store/store.ts'
import type { Issuer } from '../issuer.ts'
import type { IssuerRegistry } from '../issuer-registry.ts'

/** An older cache may lack a `lateBelowSeq` that another node is about to rely on. */
const maxCacheAgeMs = 2000

/** The batch of an issuer that has never closed one. It is not stored. */
export const createFirstBatch = (businessDate: string): OpenBatch => ({
  number: 1,
  businessDate,
  firstSeq: 0,
  openedAtMs: 0,
  isHostDated: false,
  draining: null,
  firstUnsettled: 1,
})

/**
 * Gives each operation its batch and its postings, in the row that is being written anyway. It reads the open
 * batches from a cache, so that payments share no row.
 */
export class BatchAssigner {
  readonly #store: Store
  readonly #issuers: IssuerRegistry
  #openByIssuer = new Map<string, OpenBatch>()
  /** By issuer, then by business date: when the host last gave that date in a response to this node. */
  readonly #hostDates = new Map<string, Map<string, number>>()
  #startedRefreshCount = 0
  #appliedRefreshNumber = 0
  #refreshedAtMs = 0

  constructor(store: Store, issuers: IssuerRegistry) {
    this.#store = store
    this.#issuers = issuers
  }

  async refresh(): Promise<void> {
    const refreshNumber = ++this.#startedRefreshCount
    const startedAtMs = this.#store.nowMs()
    const records = await this.#store.queries.listRecords(recordTypes.openBatch.prefix)
    if (refreshNumber < this.#appliedRefreshNumber) return
    this.#appliedRefreshNumber = refreshNumber
    this.#refreshedAtMs = startedAtMs
    this.#openByIssuer = new Map(
      records.map(({ name, value }) => [recordTypes.openBatch.parseId(name), value]),
    )
  }

  getOpenBatch(issuer: Issuer, nowMs: number): OpenBatch {
    return this.#openByIssuer.get(issuer.name) ?? createFirstBatch(issuer.calendar.findDay(nowMs).date)
  }

  getHostDates(issuer: Issuer): Map<string, number> {
    return this.#hostDates.getOrInsertComputed(issuer.name, () => new Map())
  }

  /**
   * Returns `group` with its assignments updated, and appends the records that they need to `records`. `stored` is
   * the group before the change, in the same order. `subject` is the operation that a rule changed directly.
   */
  assign(
    stored: readonly Operation[],
    group: readonly Operation[],
    subject: Operation,
    nowMs: number,
    records: RecordWrite[],
  ): readonly Operation[] {
    const issuer = this.#issuers.findByName(subject.issuer)
    const previous = stored.find(({ seq }) => seq === subject.seq)
    // Other changes post nothing, and may be made without reading the whole group.
    const isUnchanged = previous?.result === subject.result && previous.reversal === subject.reversal
    if (issuer === undefined || isUnchanged) return group
    const open = this.getOpenBatch(issuer, nowMs)
    const tracked = group.map((operation, index) => {
      const before = stored[index]
      const isOld = before !== undefined && operation.assignment === null
      const current = isOld ? assignOldOperation(issuer, operation, before, stored) : operation
      return trackMessages(issuer, open, current, before, nowMs)
    })
    const cause = tracked.find(({ seq }) => seq === subject.seq)?.assignment
    const hostDate = subject.assignment?.hostDate
    if (hostDate && hostDate !== previous?.assignment?.hostDate)
      this.getHostDates(issuer).set(hostDate, nowMs)
    const batch = selectPostingBatch(open, cause)
    const isCacheStale = this.#store.driver.isShared && Math.abs(nowMs - this.#refreshedAtMs) > maxCacheAgeMs
    return tracked.map((operation, index) => {
      const changes = listPostingChanges(operation, tracked)
      const { assignment, seq } = operation
      if (changes.length === 0 || assignment === null) return operation
      const isWithRequest = assignment.postings.length === 0 && assignment.batch === batch.number
      const businessDate =
        cause?.hostDate ?? (isWithRequest ? assignment.businessDate : selectDate(issuer, open, batch, nowMs))
      const postings = [...assignment.postings]
      for (const { type, count, amountMinor } of changes) {
        // Partial totals hold no reversal, since only the final scan marks what it has included.
        const isLate = operation.request.isAuthorizationOnly
          ? seq < batch.firstSeq
          : seq < (batch.lateBelowSeq ?? batch.firstSeq) ||
            postings.length > 0 ||
            isCacheStale ||
            !isAwaitedByTotals(stored[index])
        if (isLate) records.push(createLatePostingRecord(issuer.name, batch.number, seq, postings.length))
        postings.push({ batch: batch.number, businessDate, type, count, amountMinor, scanId: 0, isLate })
      }
      return updateAssignment(operation, { postings })
    })
  }
}

/** Partial totals wait for such a row, so they cannot miss its outcome, however late that is committed. */
const isAwaitedByTotals = (stored: Operation | undefined): boolean =>
  stored?.state === 'EN_VUELO' && stored.dueAtMs !== null

/** Records the business date in `response`, unless the host only echoed it from `request`. */
export function applyHostDate(
  { profile }: Issuer,
  operation: Operation,
  response: Message,
  nowMs: number,
  request: Message,
): Operation {
  const hostDate = profile.settlement.readBusinessDate(response, nowMs)
  const isFromHost =
    hostDate !== undefined && hostDate !== profile.settlement.readBusinessDate(request, nowMs)
  return isFromHost ? updateAssignment(operation, { hostDate }) : operation
}

/** Without a schedule or a host's date, one batch spans many days, and the clock dates each operation. */
function selectDate(issuer: Issuer, open: OpenBatch, batch: BatchIdentity, nowMs: number): string {
  return open.isHostDated || issuer.sendsTotals ? batch.businessDate : issuer.calendar.findDay(nowMs).date
}

function selectSendBatch(open: OpenBatch, transmissionTime: string, nowMs: number): BatchIdentity {
  const { draining, openedAtMs } = open
  if (draining === null || nowMs >= openedAtMs) return open
  return parseTransmissionTime(transmissionTime, nowMs) >= openedAtMs ? open : draining
}

/** The batch in which the message was sent, unless that is already being totalled, or the host dates it later. */
function selectPostingBatch(open: OpenBatch, assignment: BatchAssignment | null | undefined): BatchIdentity {
  const hostDate = assignment?.hostDate ?? ''
  const { draining } = open
  if (hostDate > open.businessDate && !open.awaitsHostCutover)
    return { number: open.number + 1, businessDate: hostDate, firstSeq: Infinity }
  const isDraining = draining && assignment && assignment.sentBatch <= draining.number
  return isDraining && hostDate <= draining.businessDate ? draining : open
}

/** Records the batch of a message that `operation` is about to send, or of a response that it has received. */
function trackMessages(
  issuer: Issuer,
  open: OpenBatch,
  operation: Operation,
  before: Operation | undefined,
  nowMs: number,
): Operation {
  if (operation === before) return operation
  const { reversal, result } = operation
  let tracked = operation
  // The repeat of an advice is the same message, which the host may already have counted.
  if (before === undefined || (before.state === 'NO_ENVIADA' && operation.attempt !== before.attempt)) {
    const batch = selectSendBatch(open, operation.transmissionTime, nowMs)
    const businessDate = selectDate(issuer, open, batch, nowMs)
    tracked = { ...operation, assignment: createAssignment(businessDate, batch.number, open.firstUnsettled) }
  } else if (before.result === null && result !== null && operation.assignment?.hostDate) {
    const { number } = selectPostingBatch(open, operation.assignment)
    tracked = updateAssignment(operation, { businessDate: operation.assignment.hostDate, batch: number })
  }
  if (reversal === null || (operation.kind === 'REVERSO' && !isPartialReversal(operation))) return tracked

  const { messageId, response, step } = reversal
  if (messageId !== null && messageId.stan !== before?.reversal?.messageId?.stan) {
    const { number } = selectSendBatch(open, messageId.transmissionTime, nowMs)
    return updateAssignment(tracked, { sentBatch: number, hostDate: null })
  }
  if (response === null || step === 'reverse' || before?.reversal?.step !== 'reverse') return tracked
  const wasAccepted = tracked.assignment?.reversalStatus === 'accepted'
  const isNotFound = !wasAccepted && issuer.profile.settlement.isNotFoundCode(response.code)
  return updateAssignment(tracked, {
    reversalStatus: isNotFound ? 'notFound' : 'accepted',
    latestBatch: selectPostingBatch(open, tracked.assignment).number,
  })
}

const createAssignment = (businessDate: string, batch: number, earliestBatch: number): BatchAssignment => ({
  businessDate,
  batch,
  earliestBatch,
  sentBatch: batch,
  latestBatch: batch,
  hostDate: null,
  reversalStatus: 'none',
  postings: [],
})

/** What an operation of store format 1 had posted goes to batch 0, which is never totalled. */
function assignOldOperation(
  { calendar }: Issuer,
  operation: Operation,
  before: Operation,
  stored: readonly Operation[],
): Operation {
  const businessDate = calendar.findDay(before.createdAtMs).date
  const postings = listPostingChanges(before, stored).map((change) => ({
    ...change,
    batch: 0,
    businessDate,
    scanId: 0,
    isLate: false,
  }))
  return { ...operation, assignment: { ...createAssignment(businessDate, 0, 0), postings } }
}
